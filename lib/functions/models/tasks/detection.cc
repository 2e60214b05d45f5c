#include "functions/models/image_models.h"
#include "functions/models/model_task.h"
#include "model/model_file.h"

namespace viva {
namespace {

ModelTask DetectionTask() {
  return ImageModelTask(
      kDetectionTask, "object_detection",
      {{"hf://facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"},
       {"hf://ustc-community/dfine-nano-coco", "066438d3d8f0da137a37b38fdf3368fd4afceced"}});
}

const bool kDetectionRegistered = RegisterModelTask(1, DetectionTask);

}  // namespace
}  // namespace viva
