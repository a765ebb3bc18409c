#include "ir/onnx/bf16_operators.h"

#include <algorithm>

namespace whydiff {
namespace {

/// By the first opset that has it.
constexpr std::pair<std::int64_t, std::string_view> kOperators[] = {
    {13,
     "Abs Add ArgMax ArgMin Ceil Clip Concat DepthToSpace Div Equal Erf Exp Expand Flatten Floor Gather "
     "GatherElements GatherND Gemm Greater Hardmax IsNaN LRN Less Log LogSoftmax MatMul Max Mean "
     "MeanVarianceNormalization Min Mod Mul Neg NonZero Pad Reciprocal ReduceL1 ReduceL2 ReduceLogSum "
     "ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape "
     "ScatterElements ScatterND Sigmoid Sign Slice Softmax SpaceToDepth Split Sqrt Squeeze Sub Sum Tanh Tile "
     "Transpose Unsqueeze"},
    {14, "BatchNormalization CumSum Trilu"},
    {15, "CastLike Pow"},
    {16, "GreaterOrEqual LeakyRelu LessOrEqual PRelu Where"},
    {17, "DFT LayerNormalization STFT"},
    {18, "CenterCropPad Col2Im GroupNormalization"},
    {20, "AffineGrid ConstantOfShape Gelu IsInf"},
    {22,
     "Acos Acosh Asin Asinh Atan Atanh AveragePool Conv ConvTranspose Cos Cosh DeformConv Det Dropout Elu GRU "
     "GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample HardSigmoid HardSwish InstanceNormalization LSTM "
     "LpNormalization LpPool MaxPool MaxRoiPool MaxUnpool Mish RNN RoiAlign Round Selu Sin Sinh Softplus Softsign "
     "Tan ThresholdedRelu"},
    {23, "Attention RMSNormalization RotaryEmbedding"},
    {24, "Swish TensorScatter TopK"},
};

}  // namespace

bool takes_bf16(const Node& node, std::int64_t opset) {
  return std::ranges::any_of(kOperators, [&](const auto& row) {
    return opset >= row.first && std::ranges::count(split(row.second, ' '), node.op_type) > 0;
  });
}

}  // namespace whydiff
