#include "optimizer/stub_function.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "core/values.h"

namespace viva {
namespace {

class StubFunction final : public Function {
 public:
  StubFunction(Signature signature, double elements)
      : Function(std::move(signature)), elements_(elements) {}

 private:
  absl::StatusOr<std::vector<Value>> Compute(const CallInput& input) override {
    if (const std::optional<Service>& service = signature().service)
      RETURN_IF_ERROR(input.pay(service->dollars * static_cast<double>(input.size)));
    std::vector<Value> values;
    for (std::size_t row = 0; row < input.size; ++row)
      values.push_back(Synthesize(signature().returns));
    return values;
  }

  Value Synthesize(const Type& type) {
    ++count_;
    switch (type.kind()) {
      case Type::Kind::kBoolean: return count_ % 2 == 0;
      case Type::Kind::kBigInt:
      case Type::Kind::kDouble: return count_;
      case Type::Kind::kText: return absl::StrCat(count_);
      case Type::Kind::kDate: return kEpoch + count_;
      case Type::Kind::kTimestamp: return absl::FromUnixSeconds(count_);
      case Type::Kind::kInterval: return Interval{.microseconds = count_};
      case Type::Kind::kDetection:
        return Detection{"object", 1 - static_cast<double>(count_ % 1000) / kScoreSteps};
      case Type::Kind::kVector: return Value::Vector(1, static_cast<float>(count_));
      case Type::Kind::kList: {
        Value::List list;
        for (owed_ += elements_; owed_ >= 1; --owed_) list.push_back(Synthesize(type.element()));
        return list;
      }
      default: return {};
    }
  }

  double elements_;
  double owed_ = 0.5;
  std::int64_t count_ = 0;
};

}  // namespace

std::shared_ptr<Function> MakeStubFunction(Signature signature, double seconds, double elements) {
  signature.version += " stub";
  signature.cost = seconds;
  return std::make_shared<StubFunction>(std::move(signature), elements);
}

}  // namespace viva
