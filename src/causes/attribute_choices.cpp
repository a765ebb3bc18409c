#include "causes/attribute_choices.h"

#include <algorithm>

namespace whydiff {
namespace {

using Choices = std::vector<std::pair<std::string, Attribute>>;

/// Lists are split by spaces. `values` is "flag", "axis", "real" or the strings that ONNX allows.
struct Row {
  std::string_view operators;
  std::string_view attributes;
  std::string_view values;
};

constexpr Row kRows[] = {
    {"Resize", "coordinate_transformation_mode",
     "half_pixel align_corners asymmetric pytorch_half_pixel half_pixel_symmetric tf_half_pixel_for_nn"},
    {"Resize Upsample GridSample", "mode", "nearest linear cubic bilinear bicubic"},
    {"Resize", "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil"},
    {"Resize", "antialias exclude_outside", "flag"},
    {"Resize", "cubic_coeff_a", "real"},
    {"GridSample", "padding_mode", "zeros border reflection"},
    {"GridSample AffineGrid", "align_corners", "flag"},
    {"RoiAlign", "coordinate_transformation_mode", "half_pixel output_half_pixel"},
    {"RoiAlign", "mode", "avg max"},
    {"Pad", "mode", "constant reflect edge wrap"},
    {"DepthToSpace", "mode", "DCR CRD"},
    {"Gelu", "approximate", "none tanh"},
    {"AveragePool", "count_include_pad", "flag"},
    {"AveragePool MaxPool LpPool", "ceil_mode", "flag"},
    {"Conv ConvTranspose AveragePool MaxPool", "auto_pad", "SAME_UPPER SAME_LOWER VALID"},
    {"Gemm", "transA transB", "flag"},
    {"Gemm HardSigmoid LRN", "alpha beta", "real"},
    {"LeakyRelu Elu Celu Selu ThresholdedRelu Swish", "alpha", "real"},
    {"BatchNormalization LayerNormalization InstanceNormalization GroupNormalization RMSNormalization", "epsilon",
     "real"},
    {"Softmax LogSoftmax Hardmax LayerNormalization RMSNormalization LpNormalization Concat Gather GatherElements "
     "ArgMax ArgMin TopK QuantizeLinear DequantizeLinear",
     "axis", "axis"},
    {"ArgMax ArgMin", "select_last_index", "flag"},
    {"TopK", "largest", "flag"},
    {"CumSum", "exclusive reverse", "flag"},
    {"Trilu", "upper", "flag"},
    {"Mod", "fmod", "flag"},
    {"GRU", "linear_before_reset", "flag"},
    {"LSTM GRU RNN", "direction", "forward reverse"},
    {"Attention", "is_causal", "flag"},
    {"Attention", "scale softcap", "real"},
    {"RotaryEmbedding", "interleaved", "flag"},
    {"ScatterND ScatterElements", "reduction", "none add mul max min"},
};

/// Permutations of more axes are too many to try.
constexpr std::size_t kMostPermutedAxes = 5;
constexpr double kTypicalReal = 0.1;

void add_listed(const Node& node, const std::string& name, std::string_view values, std::int64_t rank,
                Choices& choices) {
  if (values == "real") {
    choices.emplace_back(name, node.get<double>(name, name == "epsilon" ? 1e-5 : kTypicalReal));
  } else if (values == "flag" || values == "axis") {
    for (std::int64_t value = 0; value < (values == "flag" ? 2 : rank + 1); ++value) choices.emplace_back(name, value);
  } else {
    for (const std::string& value : split(values, ' ')) choices.emplace_back(name, value);
  }
}

/// The same total padding, shared out differently between the start and the end of each axis.
void add_shifted_pads(const Shape& pads, Choices& choices) {
  const std::size_t axes = pads.size() / 2;
  for (const std::int64_t shift : {-1, 1, -2, 2}) {
    for (std::size_t chosen = 0; chosen <= axes; ++chosen) {
      Shape shifted = pads;
      for (std::size_t axis = 0; axis < axes; ++axis) {
        if (chosen != axes && chosen != axis) continue;
        shifted[axis] += shift;
        shifted[axis + axes] -= shift;
      }
      if (std::ranges::all_of(shifted, [](std::int64_t pad) { return pad >= 0; }))
        choices.emplace_back("pads", shifted);
    }
  }
}

}  // namespace

Choices attribute_choices(const Node& node, std::size_t rank) {
  Choices choices;
  if (const auto* pads = node.find<Shape>("pads")) add_shifted_pads(*pads, choices);
  for (const Row& row : kRows) {
    const Names operators = split(row.operators, ' ');
    if (std::ranges::find(operators, node.op_type) == operators.end()) continue;
    for (const std::string& name : split(row.attributes, ' ')) add_listed(node, name, row.values, rank, choices);
  }
  if (node.find<Shape>("axes") != nullptr) {
    for (std::int64_t axis = 0; axis <= rank; ++axis) choices.emplace_back("axes", Shape{axis});
  }
  if (const auto* dilations = node.find<Shape>("dilations"))
    choices.emplace_back("dilations", Shape(dilations->size(), 1));
  if (Shape order = node.get<Shape>("perm", {}); !order.empty() && order.size() <= kMostPermutedAxes) {
    std::ranges::sort(order);
    do {
      choices.emplace_back("perm", order);
    } while (std::ranges::next_permutation(order).found);
  }
  return choices;
}

}  // namespace whydiff
