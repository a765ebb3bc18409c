// Layers whose answer is a list of positions.

#include <algorithm>

#include "exact/layout.h"
#include "exact/open.h"
#include "exact/operators/openvino/layers.h"
#include "exact/scalar.h"

namespace whydiff::exact::openvino {
namespace {

Outputs non_zero(const Call& call) {
  return as_indices(call, standard(call, "NonZero", {call.input(0)}), "output_type");
}

Outputs top_k(const Call& call) {
  const Index axis = call.axis(-1);
  const Index last = call.rank(0) - 1;
  const Index length = call.shape(0)[axis];
  const Index k = std::min(call.integer(1), length);
  require(k >= 0, "k cannot be negative");
  const std::string_view order = call.choice("sort", {"value", "index", "none"});
  if (order == "none" && k > 1) throw Unsupported("the order of TopK with sort=none is undefined");
  const Value x(with_axis_moved(call.tensor(0), axis, last), call.type(0));
  // One more shows whether the last is tied.
  const Index seen = std::min(k + 1, length);
  const std::vector<Value> best = standard_outputs(
      call, "TopK", {x, list_value({seen})}, {{"largest", Index{call.choice("mode", {"max", "min"}) == "max"}}}, 2);
  const Integers keys = sort_keys(best[0].tensor);
  Integers indices = Integers::copy_of(sliced(best[1].tensor, last, 0, k));
  Integers tied = Integers::zeros(indices.shape());
  for (Index i = 0; i * k < indices.size(); ++i) {
    const auto row = keys.row(i, seen);
    const auto ties_with_next = [&](Index place) {
      return !call.flag("stable") && place >= 0 && place + 1 < seen && row[place] == row[place + 1];
    };
    if (order == "index" && k > 1) {
      if (ties_with_next(k - 1)) throw Unsupported("which of equal values TopK takes is undefined unless it is stable");
      std::ranges::sort(indices.row(i, k));
      continue;
    }
    for (Index place = 0; place < k; ++place) tied[i * k + place] = ties_with_next(place - 1) || ties_with_next(place);
  }
  const auto in_place = [&](const Value& value) {
    return Value(with_axis_moved(value.tensor, last, axis), value.type);
  };
  report_undefined(call, 1, in_place(tied.as(DType::boolean)).tensor,
                   "the order of equal values in TopK is undefined unless it is stable");
  return {in_place(standard(call, "GatherElements", {x, indices.as(DType::i64)}, {{"axis", last}})),
          as_indices(call, in_place(indices.as(DType::i64)), "index_element_type")};
}

Outputs non_max_suppression(const Call& call) {
  if (call.has(5) && call.real(5) != 0) throw Unsupported("soft suppression is not implemented");
  Values inputs{call.input(0), call.input(1), std::nullopt, std::nullopt, scalar_value(0, DType::f32)};
  for (Index i = 2; i < std::min<Index>(call.input_count(), 5); ++i) inputs[i] = call.input(i);
  const Index by_centre = call.choice("box_encoding", {"corner", "center"}) == "center" ? 1 : 0;
  const Integers selected(standard(call, "NonMaxSuppression", inputs, {{"center_point_box", by_centre}}).tensor);
  const Index count = selected.shape()[0];
  const Reals all_scores = call.reals(1);
  Reals scores = Reals::copy_of(selected.tensor());
  for (Index i = 0; i < count; ++i) {
    const auto box = selected.row(i, 3);
    scores[3 * i + 2] = all_scores[(box[0] * call.shape(1)[1] + box[1]) * call.shape(1)[2] + box[2]];
  }
  Shape order = first_numbers(count);
  if (call.flag("sort_result_descending", true)) {
    const auto score_of = [&](Index box) { return scores[3 * box + 2]; };
    std::ranges::stable_sort(order, std::greater(), score_of);
    if (std::ranges::adjacent_find(order, {}, score_of) != order.end())
      throw Unsupported("the order of boxes with equal scores is undefined");
  }
  return {as_indices(call, Value(taken(selected.tensor(), 0, order)), "output_type"),
          Value(taken(scores.tensor(), 0, order), call.type(1)), as_indices(call, list_value({count}), "output_type")};
}

constexpr Operator kRankingLayers[] = {
    {"NonMaxSuppression",
     non_max_suppression,
     {.kind = Kind::comparison, .settings = InputSet::from(2)},
     6,
     "box_encoding:corner|center sort_result_descending:flag output_type"},
    {"NonZero", non_zero, {Kind::comparison}, 1, "output_type"},
    {"TopK", top_k, {Kind::comparison}, 2, "axis:axis mode:max|min sort:value|index stable index_element_type"},
};

}  // namespace

Family ranking_layers() { return kRankingLayers; }

}  // namespace whydiff::exact::openvino
