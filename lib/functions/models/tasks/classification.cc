#include "functions/models/image_models.h"
#include "functions/models/model_task.h"
#include "model/model_file.h"

namespace viva {
namespace {

ModelTask ClassificationTask() {
  return ImageModelTask(
      kClassificationTask, "image_classification",
      {{"hf://timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"}});
}

const bool kClassificationRegistered = RegisterModelTask(2, ClassificationTask);

}  // namespace
}  // namespace viva
