#include "model/backends/libtorch/onednn.h"

#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/linear.h>
#include <torch/csrc/jit/ir/constants.h>
#include <torch/csrc/jit/runtime/custom_operator.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

namespace viva {
namespace {

namespace jit = torch::jit;

// These are the operators that AOTInductor's code calls. They have no header.
c10::IValue CallOneDnn(const char* name, jit::Stack arguments) {
  c10::Dispatcher::singleton().findSchemaOrThrow(name, "").callBoxed(arguments);
  return arguments.front();
}

// A layer's weights, in oneDNN's layout for one shape of input. Thread-safe.
class PackedWeights {
 public:
  // Converting between oneDNN's layouts is very slow, so a rare shape, such as that of a last
  // short batch, gets the plain weights.
  at::Tensor For(at::IntArrayRef shape, const at::Tensor& plain, const auto& pack) {
    const std::scoped_lock lock(mutex_);
    const bool came_last = shape == std::exchange(last_shape_, shape.vec());
    if (!packed_.defined() || (came_last && shape != shape_)) {
      packed_ = pack().toTensor();
      shape_ = shape.vec();
    }
    return shape == shape_ ? packed_ : plain;
  }

 private:
  std::mutex mutex_;
  at::Tensor packed_;
  std::vector<std::int64_t> shape_;
  std::vector<std::int64_t> last_shape_;
};

// The arguments that both layers start with. Their last says whether a ReLU follows.
struct Layer {
  explicit Layer(at::ArrayRef<c10::IValue> arguments)
      : input(arguments[0].toTensor()),
        weights(arguments[1].toTensor()),
        bias(arguments[2].toOptional<at::Tensor>()),
        rectifies(arguments.back().toBool()) {}

  bool SuitsOneDnn() const { return input.dtype() == weights.dtype() && input.numel() > 0; }
  const char* activation() const { return rectifies ? "relu" : "none"; }
  at::Tensor Activate(const at::Tensor& output) const {
    return rectifies ? output.relu_() : output;
  }

  at::Tensor input;
  at::Tensor weights;
  std::optional<at::Tensor> bias;
  bool rectifies;
};

using NoScalars = c10::List<std::optional<at::Scalar>>;

// Takes the arguments of aten::_convolution.
c10::IValue Convolve(at::ArrayRef<c10::IValue> arguments, PackedWeights& packed) {
  const Layer layer(arguments);
  const auto stride = arguments[3].toIntVector();
  const auto padding = arguments[4].toIntVector();
  const auto dilation = arguments[5].toIntVector();
  const std::int64_t groups = arguments[8].toInt();
  // oneDNN's output is always channels-last, which the rest of the graph might not expect.
  if (!layer.SuitsOneDnn() ||
      layer.input.suggest_memory_format() != at::MemoryFormat::ChannelsLast) {
    return layer.Activate(
        at::conv2d(layer.input, layer.weights, layer.bias, stride, padding, dilation, groups));
  }
  const at::Tensor weights = packed.For(layer.input.sizes(), layer.weights, [&] {
    return CallOneDnn("mkldnn::_reorder_convolution_weight",
                      {layer.weights, padding, stride, dilation, groups, layer.input.sizes()});
  });
  return CallOneDnn("mkldnn::_convolution_pointwise",
                    {layer.input, weights, layer.bias, padding, stride, dilation, groups,
                     layer.activation(), NoScalars(), ""});
}

// Takes the arguments of aten::linear. One layout serves any number of rows.
c10::IValue Multiply(at::ArrayRef<c10::IValue> arguments, PackedWeights& packed) {
  const Layer layer(arguments);
  if (!layer.SuitsOneDnn() || layer.input.dim() < 2)
    return layer.Activate(at::linear(layer.input, layer.weights, layer.bias));
  const at::Tensor weights = packed.For({}, layer.weights, [&] {
    return CallOneDnn("mkldnn::_reorder_linear_weight", {layer.weights, c10::IValue()});
  });
  return CallOneDnn("mkldnn::_linear_pointwise",
                    {layer.input, weights, layer.bias, layer.activation(), NoScalars(), ""});
}

// With "..." for its arguments, the interpreter makes an operation for each node.
template <auto kCompute>
jit::Operator OperatorWithWeights(const std::string& name) {
  const jit::OperationCreator create = [](const jit::Node* node) -> jit::Operation {
    return [count = node->inputs().size(),
            packed = std::make_shared<PackedWeights>()](jit::Stack& stack) {
      c10::IValue output = kCompute(jit::last(stack, count), *packed);
      jit::drop(stack, count);
      stack.push_back(std::move(output));
    };
  };
  return {name + "(...) -> Tensor", create, c10::AliasAnalysisKind::FROM_SCHEMA};
}

bool HasConstantWeights(const jit::Node& node, std::int64_t dimensions) {
  const auto weights = jit::constant_as<at::Tensor>(node.input(1));
  if (!weights || weights->dim() != dimensions) return false;
  return weights->dtype() == at::kFloat ||
         (weights->dtype() == at::kBFloat16 &&
          CallOneDnn("mkldnn::_is_mkldnn_bf16_supported", {}).toBool());
}

// The name of the operator that replaces the node, or null if the node stays.
const char* ReplacementFor(const jit::Node& node) {
  if (node.kind() == c10::aten::linear && HasConstantWeights(node, 2)) return "viva::multiply";
  const bool convolves = node.kind() == c10::aten::_convolution && HasConstantWeights(node, 4) &&
                         jit::constant_as<bool>(node.namedInput("transposed")) == false;
  return convolves ? "viva::convolve" : nullptr;
}

// The ReLU that alone reads the node's output, if there is one.
jit::Node* RectifierOf(jit::Node& node) {
  const jit::use_list& uses = node.output()->uses();
  if (uses.size() != 1) return nullptr;
  const c10::Symbol kind = uses[0].user->kind();
  return kind == c10::aten::relu || kind == c10::aten::relu_ ? uses[0].user : nullptr;
}

}  // namespace

void UseOneDnn(jit::Graph& graph) {
  if (!at::hasMKLDNN()) return;
  static const jit::RegisterOperators kOperators({OperatorWithWeights<Convolve>("viva::convolve"),
                                                  OperatorWithWeights<Multiply>("viva::multiply")});
  std::vector<jit::Node*> layers;
  std::ranges::copy_if(graph.nodes(), std::back_inserter(layers),
                       [](const jit::Node* node) { return ReplacementFor(*node) != nullptr; });
  for (jit::Node* layer : layers) {
    const jit::WithInsertPoint here(layer);
    jit::Node* rectifier = RectifierOf(*layer);
    std::vector<jit::Value*> inputs = layer->inputs().vec();
    inputs.push_back(graph.insertConstant(rectifier != nullptr));
    jit::Node* replacement =
        graph.insertNode(graph.create(c10::Symbol::fromQualString(ReplacementFor(*layer)), inputs));
    for (jit::Node* old : {rectifier, layer}) {
      if (!old) continue;
      old->output()->replaceAllUsesWith(replacement->output());
      old->destroy();
    }
  }
}

}  // namespace viva
