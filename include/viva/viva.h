#pragma once

// IWYU pragma: begin_exports
#include "viva/cluster.h"
#include "viva/database.h"
#include "viva/detection_fields.h"
#include "viva/error.h"
#include "viva/expr.h"
#include "viva/footage.h"
#include "viva/frame_source.h"
#include "viva/function.h"
#include "viva/hint.h"
#include "viva/options.h"
#include "viva/photo.h"
#include "viva/query.h"
#include "viva/questions.h"
#include "viva/relation.h"
#include "viva/remote.h"
#include "viva/result.h"
#include "viva/shorthands.h"
#include "viva/stream.h"
#include "viva/type.h"
#include "viva/value.h"
// IWYU pragma: end_exports
