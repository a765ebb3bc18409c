// The layers that whydiff knows, after OpenVINO's operation specifications.

#include "ir/openvino/rules.h"

#include <algorithm>

namespace whydiff::openvino {
namespace {

using Integer = std::int64_t;
using Renames = std::initializer_list<std::pair<std::string_view, std::string_view>>;

bool become(Import& import, std::string_view op_type) {
  import.node.domain = "";
  import.node.op_type = op_type;
  return true;
}

bool set(Import& import, const std::string& name, Attribute value) {
  import.node.attributes[name] = std::move(value);
  return true;
}

/// Removes an attribute, and gives its value.
template <typename T>
T take(Import& import, const std::string& name, T otherwise) {
  T value = import.node.get<T>(name, std::move(otherwise));
  import.node.attributes.erase(name);
  return value;
}

/// Gives a word its ONNX spelling. The first is the default.
bool respell(Import& import, const std::string& name, Renames renames) {
  const std::string word = import.node.get<std::string>(name, std::string(renames.begin()->first));
  const auto* found = std::ranges::find(renames, word, &Renames::value_type::first);
  return found != renames.end() && set(import, name, std::string(found->second));
}

std::optional<DType> result_type(const Import& import) {
  return type_named(import.layer.xml.child("output").child("port").attribute("precision").value());
}

bool gives_integers(const Import& import) { return !is_float(result_type(import).value_or(DType::f32)); }

/// The elements of an input, if it is a Const of integers.
std::optional<Shape> constant_at(const Import& import, std::size_t input) {
  const TensorMap& constants = import.surroundings.constants;
  const auto found = input < import.layer.inputs.size() ? constants.find(import.layer.inputs[input]) : constants.end();
  if (found == constants.end() || is_float(found->second.dtype())) return std::nullopt;
  const Tensor integers = converted(found->second, DType::i64);
  return Shape(integers.values<Integer>().begin(), integers.values<Integer>().end());
}

bool with_version(Import& import) { return set(import, "version", import.version); }

bool to_whole_number(Import& import) {
  if (take<std::string>(import, "mode", "half_to_even") != "half_to_even" && !gives_integers(import)) {
    import.node.domain = "openvino";
    return import.layer.data().attribute("mode").value() == std::string_view("half_away_from_zero");
  }
  return !gives_integers(import) || become(import, "Identity");
}

bool divide(Import& import) {
  const bool floors = take<Integer>(import, "m_pythondiv", 1) != 0 && gives_integers(import);
  return floors || become(import, "Div");
}

bool convert(Import& import) {
  // ONNX's Cast has rules of its own for what overflows the smallest types.
  const std::optional<DType> to = dtype_from_onnx(import.node.get<Integer>("to", 0));
  return to && (size_of(*to) > 1 || to == DType::boolean || to == DType::u8 || to == DType::i8);
}

bool transpose(Import& import) {
  const std::optional<Shape> order = constant_at(import, 1);
  if (!order) return true;
  import.node.inputs.resize(1);
  return become(import, "Transpose") && (order->empty() || set(import, "perm", *order));
}

bool slice(Import& import) {
  Names& inputs = import.node.inputs;
  if (inputs.size() != 4 && inputs.size() != 5) return false;
  inputs.resize(5);
  std::swap(inputs[3], inputs[4]);
  return true;
}

/// Makes the last input, at this position, an attribute.
bool with_constant_axis(Import& import, std::size_t input) {
  const std::optional<Shape> axis = constant_at(import, input);
  if (!axis || axis->size() != 1 || import.node.inputs.size() != input + 1) return false;
  import.node.inputs.pop_back();
  return set(import, "axis", axis->front());
}

bool gather(Import& import) {
  with_constant_axis(import, 2);
  return with_version(import);
}

bool scatter(Import& import) {
  const bool uses_data = take<Integer>(import, "use_init_val", 1) != 0;
  return respell(import, "reduction",
                 {{"none", "none"}, {"sum", "add"}, {"prod", "mul"}, {"min", "min"}, {"max", "max"}}) &&
         (uses_data || import.node.get<std::string>("reduction", "") == "none");
}

bool reduce(Import& import) {
  return set(import, "keepdims", import.node.get<Integer>("keepdims", 0)) &&
         set(import, "noop_with_empty_axes", Integer{1});
}

/// The pads count only if auto_pad says so.
bool window(Import& import) {
  Shape pads = take<Shape>(import, "pads_begin", {});
  std::ranges::copy(take<Shape>(import, "pads_end", {}), std::back_inserter(pads));
  const std::string way = take<std::string>(import, "auto_pad", "explicit");
  if (way == "explicit" || way == "notset") return set(import, "pads", pads);
  if (way == "same_upper") return set(import, "auto_pad", std::string("SAME_UPPER"));
  if (way == "same_lower") return set(import, "auto_pad", std::string("SAME_LOWER"));
  return way == "valid";
}

/// Asking for the positions of the maxima makes runtimes choose another kernel.
bool without_unread_indices(Import& import) {
  Names& outputs = import.node.outputs;
  if (outputs.size() == 2 && !import.surroundings.read.contains(outputs[1])) outputs.pop_back();
  return outputs.size() == 1;
}

bool max_pool(Import& import) {
  if (!without_unread_indices(import)) return window(import);
  import.node.attributes.erase("axis");
  import.node.attributes.erase("index_element_type");
  if (import.node.get<std::string>("rounding_type", "floor") != "floor") return window(import);
  import.node.attributes.erase("rounding_type");
  return window(import) && become(import, "MaxPool");
}

bool average_pool(Import& import) {
  set(import, "count_include_pad", 1 - take<Integer>(import, "exclude-pad", 1));
  if (import.node.get<std::string>("rounding_type", "floor") != "floor") return window(import);
  import.node.attributes.erase("rounding_type");
  return window(import) && become(import, "AveragePool");
}

bool matrix_product(Import& import) {
  if (import.node.get<Integer>("transpose_a", 0) != 0 || import.node.get<Integer>("transpose_b", 0) != 0) return true;
  import.node.attributes.clear();
  return become(import, "MatMul");
}

bool local_response(Import& import) {
  // Only an odd size has a middle.
  if (constant_at(import, 1) != Shape{1} || import.node.get<Integer>("size", 0) % 2 == 0) return false;
  import.node.inputs.resize(1);
  return true;
}

template <Integer Axis>
bool axis_by_default(Import& import) {
  return set(import, "axis", import.node.get<Integer>("axis", Axis));
}

constexpr std::string_view kConvolution = "strides:ints dilations:ints pads_begin:ints pads_end:ints auto_pad:word";
constexpr std::string_view kBackprop =
    "strides:ints dilations:ints pads_begin:ints pads_end:ints auto_pad:word output_padding:ints";
constexpr std::string_view kReduction = "keep_dims:flag>keepdims";
constexpr std::string_view kRecurrent =
    "hidden_size:int direction:word activations:words activations_alpha:unused activations_beta:unused clip:real "
    "linear_before_reset:flag";

constexpr Rule kRules[] = {
    // Functions of one element
    {"Abs", "1", "Abs"},
    {"Acos", "1", "Acos"},
    {"Acosh", "4", "Acosh"},
    {"Asin", "1", "Asin"},
    {"Asinh", "4", "Asinh"},
    {"Atan", "1", "Atan"},
    {"Atanh", "4", "Atanh"},
    {"Ceiling", "1", "Ceil", "", to_whole_number},
    {"Clamp", "1", "", "min:real max:real"},
    {"Convert", "1", "Cast", "destination_type:type>to", convert},
    {"ConvertLike", "1", "CastLike"},
    {"Cos", "1", "Cos"},
    {"Cosh", "1", "Cosh"},
    {"Elu", "1", "Elu", "alpha:real"},
    {"Erf", "1", "Erf"},
    {"Exp", "1", "Exp"},
    {"FakeQuantize", "1", "", "levels:int"},
    {"Floor", "1", "Floor", "", to_whole_number},
    {"Gelu", "2,7", "Gelu", "approximation_mode:word>approximate",
     [](Import& it) {
       return respell(it, "approximate", {{"erf", "none"}, {"tanh", "tanh"}});
     }},
    {"HardSigmoid", "1"},
    {"HSigmoid", "5", "HardSigmoid", "", [](Import& it) { return set(it, "alpha", 1.0 / 6); }},
    {"HSwish", "4", "HardSwish"},
    {"Identity", "16", "Identity"},
    {"IsFinite", "10"},
    {"IsInf", "10", "IsInf", "detect_negative:flag detect_positive:flag"},
    {"IsNaN", "10", "IsNaN"},
    {"Log", "1", "Log"},
    {"Mish", "4", "Mish"},
    {"Negative", "1", "Neg"},
    {"PReLU", "1"},
    {"ReLU", "1", "Relu"},
    {"Relu", "1", "Relu"},
    {"Round", "5", "Round", "mode:word", to_whole_number},
    {"Selu", "1"},
    {"Sigmoid", "1", "Sigmoid"},
    {"Sign", "1", "Sign"},
    {"Sin", "1", "Sin"},
    {"Sinh", "1", "Sinh"},
    {"SoftPlus", "4", "Softplus"},
    {"SoftSign", "9", "Softsign"},
    {"Sqrt", "1", "Sqrt"},
    {"Swish", "4"},
    {"Tan", "1", "Tan"},
    {"Tanh", "1", "Tanh"},

    // Arithmetic and logic
    {"Add", "1", "Add"},
    {"BitwiseAnd", "13", "BitwiseAnd"},
    {"BitwiseLeftShift", "15", "BitShift", "", [](Import& it) { return set(it, "direction", std::string("LEFT")); }},
    {"BitwiseNot", "13", "BitwiseNot", "",
     [](Import& it) { return result_type(it) != DType::boolean || become(it, "Not"); }},
    {"BitwiseOr", "13", "BitwiseOr"},
    {"BitwiseRightShift", "15", "BitShift", "", [](Import& it) { return set(it, "direction", std::string("RIGHT")); }},
    {"BitwiseXor", "13", "BitwiseXor"},
    {"Divide", "1", "", "m_pythondiv:flag", divide},
    {"Equal", "1", "Equal"},
    {"FloorMod", "1"},
    {"Greater", "1", "Greater"},
    {"GreaterEqual", "1", "GreaterOrEqual"},
    {"Less", "1", "Less"},
    {"LessEqual", "1", "LessOrEqual"},
    {"LogicalAnd", "1", "And"},
    {"LogicalNot", "1", "Not"},
    {"LogicalOr", "1", "Or"},
    {"LogicalXor", "1,2", "Xor"},
    {"Maximum", "1", "Max"},
    {"Minimum", "1", "Min"},
    {"Mod", "1", "Mod", "", [](Import& it) { return set(it, "fmod", Integer{1}); }},
    {"Multiply", "1", "Mul"},
    {"NotEqual", "1"},
    {"Power", "1", "Pow"},
    {"Select", "1", "Where"},
    {"SquaredDifference", "1"},
    {"Subtract", "1", "Sub"},

    // Shapes and movement
    {"Broadcast", "1,3", "", "mode:word"},
    {"Concat", "1", "Concat", "axis:int"},
    {"DepthToSpace", "1", "DepthToSpace", "block_size:int>blocksize mode:word",
     [](Import& it) {
       return respell(it, "mode", {{"blocks_first", "DCR"}, {"depth_first", "CRD"}});
     }},
    {"Eye", "9", "", "output_type:type"},
    {"Gather", "1,7,8", "", "batch_dims:int", gather},
    {"GatherElements", "6", "GatherElements", "axis:int"},
    // Version 5 joins the axes of the batch.
    {"GatherND", "5,8", "GatherND", "batch_dims:int",
     [](Import& it) { return it.version > 5 || it.node.get<Integer>("batch_dims", 0) < 2; }},
    {"OneHot", "1,16", "", "axis:int negative_indices_mode:word"},
    {"Pad", "1,12", "", "pad_mode:word"},
    {"Range", "1,4", "", "output_type:type"},
    {"Reshape", "1", "Reshape", "special_zero:flag",
     [](Import& it) { return set(it, "allowzero", 1 - take<Integer>(it, "special_zero", 0)); }},
    {"Reverse", "1", "", "mode:word"},
    {"ReverseSequence", "1", "ReverseSequence", "batch_axis:int seq_axis:int>time_axis",
     [](Import& it) { return it.node.attributes.size() == 2; }},
    {"Roll", "7"},
    {"ScatterElementsUpdate", "3,12", "ScatterElements", "reduction:word use_init_val:flag",
     [](Import& it) { return scatter(it) && with_constant_axis(it, 3); }},
    {"ScatterNDUpdate", "4,15", "ScatterND", "reduction:word", scatter},
    {"ScatterUpdate", "3"},
    {"ShapeOf", "1,3", "", "output_type:type"},
    {"ShuffleChannels", "1,3", "", "axis:int group:int"},
    {"Slice", "8", "Slice", "", slice},
    {"SliceScatter", "15"},
    {"SpaceToDepth", "1", "SpaceToDepth", "block_size:int>blocksize mode:word",
     [](Import& it) { return take<std::string>(it, "mode", "") == "blocks_first"; }},
    {"Split", "1", "", "num_splits:int"},
    {"Squeeze", "1,15", "", "allow_axis_skip:unused"},
    {"StridedSlice", "1", "",
     "begin_mask:ints end_mask:ints new_axis_mask:ints shrink_axis_mask:ints ellipsis_mask:ints"},
    {"Tile", "1"},
    {"Transpose", "1", "", "", transpose},
    {"Unsqueeze", "1", "Unsqueeze"},
    {"VariadicSplit", "1"},

    // Reductions and norms
    {"BatchNormInference", "5", "BatchNormalization", "epsilon:real"},
    {"CumSum", "3", "CumSum", "exclusive:flag reverse:flag", [](Import& it) { return it.node.inputs.size() == 2; }},
    {"GroupNormalization", "12", "GroupNormalization", "num_groups:int epsilon:real"},
    {"LogSoftmax", "5", "LogSoftmax", "axis:int", axis_by_default<1>},
    {"LRN", "1", "LRN", "alpha:real beta:real bias:real size:int", local_response},
    {"MVN", "2,6", "", "eps:real eps_mode:word normalize_variance:flag across_channels:flag reduction_axes:ints"},
    {"NormalizeL2", "1", "", "eps:real eps_mode:word"},
    {"ReduceL1", "4", "ReduceL1", kReduction, reduce},
    {"ReduceL2", "4", "ReduceL2", kReduction, reduce},
    {"ReduceLogicalAnd", "1", "ReduceMin", kReduction, reduce},
    {"ReduceLogicalOr", "1", "ReduceMax", kReduction, reduce},
    {"ReduceMax", "1", "ReduceMax", kReduction, reduce},
    {"ReduceMean", "1", "ReduceMean", kReduction, reduce},
    {"ReduceMin", "1", "ReduceMin", kReduction, reduce},
    {"ReduceProd", "1", "ReduceProd", kReduction, reduce},
    {"ReduceSum", "1", "ReduceSum", kReduction, reduce},
    {"SoftMax", "1,8", "Softmax", "axis:int", axis_by_default<1>},
    {"Softmax", "1,8", "Softmax", "axis:int", axis_by_default<1>},

    // Products
    {"Convolution", "1", "Conv", kConvolution, window},
    {"ConvolutionBackpropData", "1", "", kBackprop, window},
    {"Einsum", "7", "Einsum", "equation:text"},
    {"GroupConvolution", "1", "", kConvolution, window},
    {"GroupConvolutionBackpropData", "1", "", kBackprop, window},
    {"GRUCell", "3", "", kRecurrent},
    {"GRUSequence", "5", "", kRecurrent},
    {"LSTMCell", "4", "", kRecurrent},
    {"LSTMSequence", "5", "", kRecurrent},
    {"MatMul", "1", "", "transpose_a:flag transpose_b:flag", matrix_product},
    {"RNNCell", "1", "", kRecurrent},
    {"RNNSequence", "5", "", kRecurrent},
    {"ScaledDotProductAttention", "13", "", "causal:flag"},

    // Images
    {"AdaptiveAvgPool", "8"},
    {"AdaptiveMaxPool", "8", "", "index_element_type:unused", without_unread_indices},
    {"AvgPool", "1,14,16", "",
     "kernel:ints>kernel_shape strides:ints dilations:ints pads_begin:ints pads_end:ints auto_pad:word "
     "rounding_type:word exclude-pad:flag",
     average_pool},
    {"GridSample", "9", "GridSample", "align_corners:flag mode:word padding_mode:word",
     [](Import& it) {
       return respell(it, "mode", {{"bilinear", "linear"}, {"bicubic", "cubic"}, {"nearest", "nearest"}});
     }},
    {"Interpolate", "1,4,11", "",
     "mode:word shape_calculation_mode:word coordinate_transformation_mode:word nearest_mode:word antialias:flag "
     "pads_begin:ints pads_end:ints cube_coeff:real axes:ints align_corners:flag",
     with_version},
    {"MaxPool", "1,8,14", "",
     "kernel:ints>kernel_shape strides:ints dilations:ints pads_begin:ints pads_end:ints auto_pad:word "
     "rounding_type:word index_element_type:type axis:int",
     max_pool},
    {"ROIAlign", "3,9", "RoiAlign",
     "pooled_h:int>output_height pooled_w:int>output_width sampling_ratio:int spatial_scale:real mode:word "
     "aligned_mode:word>coordinate_transformation_mode",
     [](Import& it) {
       return respell(it, "coordinate_transformation_mode",
                      {{"asymmetric", "output_half_pixel"}, {"half_pixel_for_nn", "half_pixel"}});
     }},

    // Positions
    {"NonMaxSuppression", "5,9", "", "box_encoding:word sort_result_descending:flag output_type:type"},
    {"NonZero", "3", "", "output_type:type"},
    {"TopK", "1,3,11", "", "axis:int mode:word sort:word stable:flag index_element_type:type"},
};

}  // namespace

std::span<const Rule> rules() { return kRules; }

}  // namespace whydiff::openvino
