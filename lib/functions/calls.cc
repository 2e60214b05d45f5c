#include "functions/calls.h"

#include <algorithm>

#include "core/images.h"
#include "core/status.h"
#include "functions/coercion.h"
#include "functions/service_caller.h"

namespace viva {
namespace {

constexpr int kMaxBatchSize = 4096;

class UserFunction final : public Function {
 public:
  UserFunction(Signature signature, FunctionDefinition definition, Gpus gpus)
      : Function(std::move(signature)), definition_(std::move(definition)), gpus_(std::move(gpus)) {
    if (definition_.service) service_.emplace(*definition_.service);
  }

  // A service's limits hold only if one process makes all of its calls.
  std::optional<Recipe> recipe() const override {
    return service_ ? std::nullopt : std::optional(Recipe{Recipe::Kind::kUsers});
  }

 private:
  absl::StatusOr<std::vector<Value>> Compute(const CallInput& input) override {
    // Each try gets fresh images, since the one before may have changed them.
    return service_ ? service_->Call(input, [&] { return Attempt(input); }) : Attempt(input);
  }

  absl::StatusOr<std::vector<Value>> Attempt(const CallInput& input) const {
    std::vector<Arguments> rows(input.size);
    auto sound = input.sounds.begin();
    auto clip = input.clips.begin();
    for (std::size_t row = 0; row < input.size; ++row) {
      for (std::size_t i = 0; i < input.arguments.size(); ++i) {
        const Column& argument = input.arguments[i];
        if (argument.type() == Type::Image()) {
          const Frame& frame = *input.frames[row];
          const bool on_gpu = definition_.parameters[i].on_device && !gpus_.empty();
          ASSIGN_OR_RETURN(rows[row].emplace_back(),
                           on_gpu ? gpus_[0]->ToImage(frame) : frame.ToImage());
        } else if (IsClip(argument.type())) {
          Value::List images;
          for (const FramePtr& frame : *clip++) {
            ASSIGN_OR_RETURN(images.emplace_back(), frame->ToImage());
          }
          rows[row].emplace_back(std::move(images));
        } else {
          rows[row].push_back(argument.type() == Type::Audio() ? *sound++ : argument.Get(row));
        }
      }
    }
    if (definition_.call_batch) return definition_.call_batch(rows);
    ASSIGN_OR_RETURN(const Value value, definition_.call(rows[0]));
    return std::vector<Value>(1, value);
  }

  FunctionDefinition definition_;
  Gpus gpus_;
  std::optional<ServiceCaller> service_;
};

class AbsentFunction final : public Function {
 public:
  using Function::Function;

  absl::Status Prepare() override {
    return FunctionError(
        "the cache lacks results of ", signature().name, " that this query needs, and the ",
        "function is not registered in this process: register it, and run the query again");
  }

 private:
  absl::StatusOr<std::vector<Value>> Compute(const CallInput& /*input*/) override {
    return Prepare();
  }
};

// Always true. A call is NULL for a frame that cannot be decoded, so this one finds such frames.
class Decodable final : public Function {
 public:
  Decodable()
      : Function({.name = "is decodable",
                  .version = "1",
                  .returns = Type::Boolean(),
                  .thread_safe = true}) {}

 private:
  absl::StatusOr<std::vector<Value>> Compute(const CallInput& input) override {
    return std::vector<Value>(input.size, true);
  }
};

absl::Status CheckDefinition(const FunctionDefinition& definition) {
  const Type& returns = definition.returns;
  if (!IsScalar(returns.is_list() ? returns.element() : returns) && returns != Type::Detections()) {
    return QueryError("it must return a scalar, a list of scalars, DETECTIONS or a VECTOR, not ",
                      returns.ToString());
  }
  if (definition.version.empty()) return QueryError("it needs a version");
  if (!definition.call == !definition.call_batch)
    return QueryError("it needs either call or call_batch");
  if (definition.batch_size < 1 || definition.batch_size > kMaxBatchSize) {
    return QueryError("its batch size must lie between 1 and ", kMaxBatchSize);
  }
  if (!(definition.cost.value_or(0) >= 0)) return QueryError("its cost must be 0 seconds or more");
  for (const Parameter& parameter : definition.parameters) {
    if (parameter.type && ParseType(parameter.type->ToString()) != parameter.type) {
      return QueryError("parameter ", parameter.name, " cannot be declared ",
                        parameter.type->ToString());
    }
    const absl::StatusOr<Type> type = TypeOf(parameter.default_value.value_or(Value()));
    if (!type.ok() || (*type != Type() && !IsScalar(*type))) {
      return QueryError("the default of parameter ", parameter.name, " must be a scalar");
    }
  }
  return definition.service ? CheckService(*definition.service) : absl::OkStatus();
}

absl::StatusOr<ExprPtr> FitArgument(const Parameter& parameter, ExprPtr given,
                                    absl::TimeZone zone) {
  if (!given) {
    if (!parameter.default_value) return QueryError("it is missing");
    ASSIGN_OR_RETURN(const Type type, TypeOf(*parameter.default_value));
    given = ConstantExpr(type, *parameter.default_value);
    if (type == Type()) return given;
  }
  if (!IsMedia(given->type) && !IsClip(given->type) && HoldsMedia(given->type))
    return QueryError(
        "audio and images cannot be passed inside a list or a struct, unless that is a list of "
        "whole frames");
  return parameter.type ? Coerce(given, *parameter.type, zone) : given;
}

}  // namespace

absl::StatusOr<ExprPtr> BindCall(const std::shared_ptr<Function>& function, const CallSite& site) {
  const Signature& signature = function->signature();
  const std::vector<Parameter>& parameters = signature.parameters;
  ASSIGN_OR_RETURN(ExprList args, MatchArguments(site, parameters));
  bool is_null = false;
  for (std::size_t i = 0; i < args.size(); ++i) {
    is_null |= args[i] && args[i]->is_constant() && args[i]->constant.IsNull(0);
    ASSIGN_OR_RETURN(args[i], Prefixed(FitArgument(parameters[i], args[i], site.zone), "argument ",
                                       parameters[i].name, " of ", site.name, ": "));
  }
  if (is_null) return ConstantExpr(signature.returns, {});
  ExprList edits;
  for (ExprPtr& arg : args) {
    if (!IsImage(arg->type)) continue;
    if (Intern(edits, EditsOf(arg)) > 0) return TwoImages(site.name);
    arg = FrameOf(arg);
  }
  BoundExpr call{.kind = BoundExpr::Kind::kCall,
                 .type = signature.returns,
                 .name = site.name,
                 .args = std::move(args),
                 .function = function};
  return edits.empty() ? MakeBoundExpr(std::move(call)) : WithEdits(std::move(call), edits[0]);
}

absl::StatusOr<std::shared_ptr<Function>> MakeUserFunction(std::string name,
                                                           FunctionDefinition definition,
                                                           const Gpus& gpus) {
  RETURN_IF_ERROR(Prefixed(CheckDefinition(definition), "cannot register ", name, ": "));
  Signature signature{std::move(name),
                      definition.version,
                      definition.parameters,
                      definition.returns,
                      definition.call_batch ? definition.batch_size : 1,
                      definition.cost,
                      definition.thread_safe || definition.service};
  signature.service = definition.service;
  signature.on_gpu =
      !gpus.empty() && std::ranges::any_of(definition.parameters, &Parameter::on_device);
  return std::make_shared<UserFunction>(std::move(signature), std::move(definition), gpus);
}

std::shared_ptr<Function> MakeAbsentFunction(Signature signature) {
  return std::make_shared<AbsentFunction>(std::move(signature));
}

ExprPtr NullIfUndecodable(const ExprPtr& expr) {
  if (!IsImage(expr->type) || expr->is_constant()) return expr;
  return WithEdits({.kind = BoundExpr::Kind::kCall,
                    .type = Type::Boolean(),
                    .name = "decodable",
                    .args = {FrameOf(expr)},
                    .function = std::make_shared<Decodable>()},
                   EditsOf(expr));
}

}  // namespace viva
