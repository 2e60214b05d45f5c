#include "vision/shots/boundaries.h"
