// The activations come first, as in the other products, though ggml has the weights there.

#include <algorithm>

#include "exact/attend.h"
#include "exact/layout.h"
#include "exact/operators/ggml/families.h"
#include "exact/product.h"

namespace whydiff::exact::ggml {
namespace {

/// Some rows of activations times one matrix of the weights.
void multiply_by(const Call& call, const Matrix& rows, const Rows& weights, Index matrix, double* product) {
  const Index columns = weights.shape()[2];
  const auto read = [&](Index column, std::span<double> values) { weights.read(matrix * columns + column, values); };
  multiply(rows, columns, read, product, call.sums());
}

/// Consecutive matrices of the activations share one of the weights.
Outputs mul_mat(const Call& call) {
  const Rows weights(call, 1);
  const Shape& x = call.shape_of_rank(0, 4);
  const Shape& w = weights.shape();
  if (x[3] != w[3] || element_count(w) == 0 || x[0] % w[0] != 0 || x[1] % w[1] != 0)
    throw Error("cannot multiply {} by {}", shape_text(x), shape_text(w));
  const Reals activations = call.reals(0);
  Reals y = Reals::uninitialized(with_extent(x, 3, w[2]));
  const Index sharing = x[1] / w[1];
  const Index rows = sharing * x[2];
  for (Index group = 0; group < x[0] * w[1]; ++group) {
    const Index matrix = group / w[1] / (x[0] / w[0]) * w[1] + group % w[1];
    multiply_by(call, {activations.tensor(), group * rows * x[3], rows, x[3]}, weights, matrix,
                &y[group * rows * w[2]]);
  }
  return y.as(DType::f32);
}

/// Each token goes through the experts that the third input names for it.
Outputs mul_mat_by_id(const Call& call) {
  const Rows weights(call, 1);
  const Shape& x = call.shape_of_rank(0, 4);
  const Shape& w = weights.shape();
  const Index used = call.shape_of_rank(2, 4)[3];
  call.require_shape(2, {1, 1, x[1], used});
  if (x[3] != w[3] || x[2] == 0) throw Error("cannot multiply {} by {}", shape_text(x), shape_text(w));
  std::map<Index, Shape> places;
  const Integers experts = call.integers(2);
  for (Index i = 0; i < experts.size(); ++i) places[from_front(experts[i], w[1], "expert")].push_back(i);
  const Tensor activations = call.reals(0).tensor().reshaped({x[1] * x[2], x[3]});
  Reals y = Reals::uninitialized({1, x[1], used, w[2]});
  for (const auto& [expert, own] : places) {
    Shape rows = own;
    for (Index& row : rows) row = row / used * x[2] + row % used % x[2];
    Reals product = Reals::uninitialized({std::ssize(rows), w[2]});
    multiply_by(call, {taken(activations, 0, rows), 0, std::ssize(rows), x[3]}, weights, expert, product.begin());
    for (Index i = 0; i < std::ssize(own); ++i) std::ranges::copy(product.row(i, w[2]), y.row(own[i], w[2]).begin());
  }
  return y.as(DType::f32);
}

Outputs flash_attention(const Call& call) {
  const Shape& queries = call.shape_of_rank(0, 4);
  Scoring scoring{call.float_attribute("scale", 1), call.float_attribute("logit_softcap", 0)};
  scoring.normalizes_last = true;
  if (call.has(3)) scoring.biases = {mask_for(call, 3, with_extent(queries, 3, call.shape_of_rank(1, 4)[2]))};
  if (call.has(4)) scoring.sinks = Reals(call.reals(4, {1, 1, 1, queries[1]}).tensor().reshaped({queries[1]}));
  const Attended attended = attend(call.tensor(0), call.tensor(1), call.tensor(2), scoring, call.sums());
  return Value(permuted(attended.result, {0, 2, 1, 3}), DType::f32);
}

double keys_or_size(const terms::Use& use) {
  const bool has_keys = use.inputs.size() > 1 && use.inputs[1].shape().size() == 4;
  return has_keys ? static_cast<double>(std::max(use.inputs[1].shape()[2], use.inputs[1].shape()[3])) : 0;
}

/// ggml lets a GPU multiply in f16, and sum in it unless `precision` asks for f32.
void with_precision(const Node& node, Description& description) {
  if (!node.attributes.contains("_on_gpu")) return;
  description.properties |= kMayWorkInHalf;
  if (node.get<Index>("precision", 0) == 0) description.properties |= kMaySumInHalf;
}

constexpr Description kProduct{
    .kind = Kind::product, .factors = {0, 1}, .terms = terms::last_axis, .amend = with_precision};

constexpr Operator kProductOperators[] = {
    // The CPU backend sums f16 values in f16, whatever `precision` says.
    {"FLASH_ATTN_EXT",
     flash_attention,
     {.kind = Kind::product,
      .properties = kApproximated | kMayWorkInHalf | kMaySumInHalf,
      .factors = {0, 1, 2},
      .terms = keys_or_size},
     5,
     "scale:real max_bias logit_softcap:real precision type"},
    {"MUL_MAT", mul_mat, kProduct, 2, "precision type"},
    {"MUL_MAT_ID", mul_mat_by_id, kProduct, 3, "precision type"},
};

}  // namespace

Rows::Rows(const Call& call, Index position) : tensor_(call.tensor(position)), shape_(call.shape_of_rank(position, 4)) {
  if (call.type(position) != DType::u8) return;
  const std::string& name = call.string_attribute(whydiff::ggml::kWeightsType);
  packing_ = whydiff::ggml::type_named(name);
  if (packing_ == nullptr || !packing_->is_readable())
    throw Unsupported(fmt::format("weights of the type {} are not implemented", name));
  require(shape_[3] % packing_->bytes == 0, "a row must hold whole blocks");
  shape_[3] = shape_[3] / packing_->bytes * packing_->block;
}

void Rows::read(Index row, std::span<double> values) const {
  const std::byte* stored = tensor_.data() + row * tensor_.shape()[3] * size_of(tensor_.dtype());
  if (packing_ != nullptr) {
    packing_->unpack(stored, values);
  } else {
    convert_elements(tensor_.dtype(), stored, DType::f64, reinterpret_cast<std::byte*>(values.data()), shape_[3]);
  }
}

Family product_operators() { return kProductOperators; }

}  // namespace whydiff::exact::ggml
