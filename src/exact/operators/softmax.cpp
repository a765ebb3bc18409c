// Softmax, its relatives, and the losses that are built on it.

#include <algorithm>
#include <atomic>

#include "exact/layout.h"
#include "exact/open.h"
#include "exact/registry.h"
#include "exact/scalar.h"

namespace whydiff::exact {
namespace {

using RowFunction = void (*)(std::span<double>, const Sums&);

Reals along_axis(const Tensor& x, Index axis, RowFunction function, const Sums& sums) {
  const Index last_axis = std::ssize(x.shape()) - 1;
  const Index length = x.shape()[axis];
  const Reals y = mapped_in_blocks(
      with_axis_moved(x, axis, last_axis), [&](std::span<double> row) { function(row, sums); }, length);
  return Reals(with_axis_moved(y.tensor(), last_axis, axis));
}

template <RowFunction Function>
Reals over_rows(const Call& call) {
  const Tensor& x = call.float_input(0).tensor;
  if (call.opset() >= 13) return along_axis(x, call.axis(-1), Function, call.sums());
  // Older opsets treat all the axes from `axis` on as one.
  const Index axis = call.axis(1);
  const Reals y =
      along_axis(x.reshaped({count_of(x.shape(), 0, axis), count_of(x.shape(), axis)}), 1, Function, call.sums());
  return Reals(y.tensor().reshaped(x.shape()));
}

bool is_nan(double value) { return std::isnan(value); }

bool has_nan(const Reals& values) {
  std::atomic<bool> is_found = false;
  in_ranges(values.size(), 1, [&](Index first, Index last) {
    if (is_nan(maximum_of({values.begin() + first, values.begin() + last}))) is_found = true;
  });
  return is_found;
}

/// Equal shares in a row that is all -Inf, and zeros in any other.
void share_out_if_masked(std::span<double> values, const Sums& /*sums*/) {
  std::ranges::fill(values, maximum_of(values) == -kInf ? 1 / static_cast<double>(values.size()) : 0);
}

/// A row that is masked throughout gives 0 / 0.
template <bool TakesLog>
Outputs softmax(const Call& call) {
  Reals y = TakesLog ? over_rows<log_softmax_in_place>(call) : over_rows<softmax_in_place>(call);
  if (!has_nan(y)) return y.as(call.type(0));
  const Reals shares = over_rows<share_out_if_masked>(call);
  if (std::ranges::count(shares, 0) == shares.size()) return y.as(call.type(0));
  const std::size_t answer =
      open_answer(call, {"the softmax of a row that is all -Inf", {"NaN", "zeros", "equal shares"}});
  for (Index i = 0; i < y.size() && answer > 0; ++i) {
    const double share = answer == 1 ? 0 : shares[i];
    if (shares[i] > 0) y[i] = TakesLog ? std::log(share) : share;
  }
  return y.as(call.type(0));
}

void hardmax_in_place(std::span<double> values, const Sums& /*sums*/) {
  const double maximum = maximum_of(values);
  const auto first = std::find(values.begin(), values.end(), maximum);
  std::fill(values.begin(), values.end(), std::isnan(maximum) ? maximum : 0);
  if (first != values.end()) *first = 1;
}

Outputs hardmax(const Call& call) {
  const Reals y = over_rows<hardmax_in_place>(call);
  report_undefined(call, 0, mapped(y, is_nan).tensor(), "the specification does not say where NaN sorts");
  return y.as(call.type(0));
}

Value negative_log_likelihood(const Call& call, const Reals& log_probabilities) {
  const Shape& shape = log_probabilities.shape();
  const Index classes = shape[1];
  const Index inner = count_of(shape, 2);
  call.require_shape(1, with_axis_removed(shape, 1));
  const Integers labels = call.integers(1);
  const Reals weights = call.reals_or_zeros(2, {classes});
  const bool ignoring = call.has_attribute("ignore_index");
  const Index ignored = call.int_attribute("ignore_index", 0);

  Reals losses = Reals::zeros(labels.shape());
  RunningSum total_weight(call.sums());
  for (Index i = 0; i < labels.size(); ++i) {
    const Index label = labels[i];
    if (ignoring && label == ignored) continue;
    if (label < 0 || label >= classes) throw Error("label {} is not one of {} classes", label, classes);
    const double weight = call.has(2) ? weights[label] : 1;
    losses[i] = -weight * log_probabilities[(i / inner * classes + label) * inner + i % inner];
    total_weight.add(weight);
  }
  const std::string_view reduction = call.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return losses.as(call.type(0));
  Reals loss = Reals::zeros({});
  loss[0] = sum_of(losses.row(0, losses.size()), call.sums()) / (reduction == "mean" ? total_weight.total() : 1);
  return loss.as(call.type(0));
}

Outputs likelihood_loss(const Call& call) {
  call.shape_of_rank_at_least(0, 2);
  return negative_log_likelihood(call, call.reals(0));
}

Outputs cross_entropy_loss(const Call& call) {
  call.shape_of_rank_at_least(0, 2);
  const Reals log_probabilities = along_axis(call.float_input(0).tensor, 1, log_softmax_in_place, call.sums());
  return {negative_log_likelihood(call, log_probabilities), log_probabilities.as(call.type(0))};
}

constexpr Operator kSoftmaxOperators[] = {
    {"Hardmax", hardmax, {Kind::comparison}, 1, "axis:axis"},
    {"LogSoftmax",
     softmax<true>,
     {.kind = Kind::normalization, .properties = kAbsoluteError, .terms = terms::softmax_row},
     1,
     "axis:axis"},
    {"NegativeLogLikelihoodLoss",
     likelihood_loss,
     {.kind = Kind::reduction, .terms = terms::per_result},
     3,
     "ignore_index reduction"},
    {"Softmax",
     softmax<false>,
     {.kind = Kind::normalization, .properties = kApproximated, .terms = terms::softmax_row},
     1,
     "axis:axis"},
    {"SoftmaxCrossEntropyLoss",
     cross_entropy_loss,
     {.kind = Kind::reduction, .properties = kAbsoluteError, .terms = terms::per_result},
     3,
     "ignore_index reduction"},
};

}  // namespace

Family softmax_operators() { return kSoftmaxOperators; }

}  // namespace whydiff::exact
