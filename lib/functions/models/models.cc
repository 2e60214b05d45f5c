#include "functions/models/models.h"

#include <algorithm>
#include <map>

#include "functions/calls.h"
#include "functions/coercion.h"
#include "functions/models/model_task.h"

namespace viva {
namespace {

auto& TaskRegistrations() {
  static std::multimap<int, ModelTask (*)()> registrations;
  return registrations;
}

const std::vector<ModelTask>& ModelTasks() {
  static const std::vector<ModelTask> kTasks = [] {
    std::vector<ModelTask> tasks;
    for (const auto& [position, describe] : TaskRegistrations()) tasks.push_back(describe());
    return tasks;
  }();
  return kTasks;
}

const manifest::Schema& SchemaOfTask(std::string_view name) {
  const ModelTask* task = FindModelTask(name);
  const auto write = [](std::string* out, const ModelTask& known) { *out += known.name; };
  manifest::Require(task != nullptr, "task must be one of ",
                    absl::StrJoin(ModelTasks(), ", ", write), ", not \"", name, "\"");
  return task->schema;
}

absl::StatusOr<const ModelTask*> TaskOf(const ModelEntry& model) {
  if (const ModelTask* task = FindModelTask(model.task)) return task;
  return FunctionError(model.name, " is a model for ", model.task, ", which this VIVA cannot run");
}

}  // namespace

bool RegisterModelTask(int position, ModelTask (*describe)()) {
  TaskRegistrations().emplace(position, describe);
  return true;
}

const ModelTask* FindModelTask(std::string_view name) {
  const auto task = std::ranges::find(ModelTasks(), name, &ModelTask::name);
  return task == ModelTasks().end() ? nullptr : &*task;
}

absl::StatusOr<ModelPackage> OpenPackage(const std::filesystem::path& path,
                                         const std::string& options) {
  return ModelPackage::Open(path, options, SchemaOfTask);
}

const std::vector<ModelBuiltin>& ModelBuiltins() {
  static const std::vector<ModelBuiltin> kBuiltins = [] {
    std::vector<ModelBuiltin> builtins;
    for (const ModelTask& task : ModelTasks()) {
      builtins.push_back({std::string(task.builtin), std::string(task.name), task.default_models});
      for (const std::string_view other : task.other_builtins)
        builtins.push_back({std::string(other), std::string(task.name), task.default_models});
    }
    return builtins;
  }();
  return kBuiltins;
}

bool StoresResultsByFrame(const ModelEntry& model) {
  const ModelTask* task = FindModelTask(model.task);
  return !task || !task->function.by_block;
}

absl::StatusOr<std::shared_ptr<Function>> ModelFunctionFor(const ModelEntry& model,
                                                           ModelLibrary& library,
                                                           std::string_view last_parameter) {
  ASSIGN_OR_RETURN(const ModelTask* task, TaskOf(model));
  for (const ModelFunctionSpec& other : task->other_functions) {
    if (other.parameters.back().name == last_parameter) return library.FunctionFor(model, other);
  }
  return library.FunctionFor(model, task->function);
}

absl::StatusOr<ExprPtr> ModelContext::Call(const ModelEntry& model, ExprList args) const {
  ASSIGN_OR_RETURN(const std::shared_ptr<Function> function, ModelFunctionFor(model, library));
  return BindCall(function, {model.name, std::move(args)});
}

absl::StatusOr<ExprPtr> BindModel(const ModelEntry& model, const CallSite& site,
                                  const ModelContext& context) {
  ASSIGN_OR_RETURN(const ModelTask* task, TaskOf(model));
  ASSIGN_OR_RETURN(const ExprPtr expr, task->bind(model, site, context));
  return expr->labels ? expr : WithLabels(expr, context.library.LabelsOf(model));
}

absl::StatusOr<ExprList> ModelArguments(const CallSite& site, const std::vector<Field>& parameters,
                                        std::vector<std::string> options) {
  ASSIGN_OR_RETURN(ExprList args, MatchArguments(site, parameters, std::move(options)));
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (!args[i] && i > 0) continue;
    const absl::StatusOr<ExprPtr> fitted =
        args[i] ? Coerce(args[i], parameters[i].type) : QueryError("it is missing");
    ASSIGN_OR_RETURN(args[i],
                     Prefixed(fitted, "argument ", parameters[i].name, " of ", site.name, ": "));
  }
  return args;
}

}  // namespace viva
