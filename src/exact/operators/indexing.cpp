// Gathering and scattering by index.

#include <algorithm>

#include "exact/layout.h"
#include "exact/open.h"
#include "exact/registry.h"
#include "exact/scalar.h"

namespace whydiff::exact {
namespace {

Outputs gather(const Call& call) {
  const Shape& shape = call.shape(0);
  const Index axis = call.axis(0);
  Shape indices = call.list(1);
  for (Index& index : indices) index = from_front(index, shape[axis], "index");
  const Shape result = followed_by(followed_by(part_of(shape, 0, axis), call.shape(1)), part_of(shape, axis + 1));
  return Value(taken(call.tensor(0), axis, indices).reshaped(result), call.type(0));
}

/// The position in the data of each element that GatherElements reads, or that ScatterElements writes.
Integers element_positions(const Call& call) {
  const Shape& shape = call.shape(0);
  const Index axis = call.axis(0);
  const Shape& index_shape = call.shape_of_rank(1, call.rank(0));
  for (Index other = 0; other < call.rank(0); ++other) {
    require(other == axis || index_shape[other] <= shape[other], "the indices are larger than the data");
  }
  const Integers indices = call.integers(1);
  const Shape strides = strides_of(shape);
  Integers positions = Integers::zeros(index_shape);
  Shape at(shape.size());
  for (Index i = 0; i < positions.size(); ++i, advance(at, index_shape)) {
    for (Index k = 0; k < std::ssize(shape); ++k) {
      positions[i] += strides[k] * (k == axis ? from_front(indices[i], shape[axis], "index") : at[k]);
    }
  }
  return positions;
}

/// Likewise for GatherND and ScatterND.
Integers slice_positions(const Call& call, Index batch_rank) {
  const Shape& shape = call.shape(0);
  const Shape& index_shape = call.shape_of_rank_at_least(1, 1);
  const Shape tuples = part_of(index_shape, 0, call.rank(1) - 1);
  const Index depth = index_shape.back();
  require(batch_rank >= 0 && batch_rank < call.rank(1), "batch_dims is out of range");
  require(batch_rank + depth <= call.rank(0), "the indices have more coordinates than the data has axes");
  require(part_of(shape, 0, batch_rank) == part_of(tuples, 0, batch_rank), "the batch axes of data and indices differ");
  const Integers indices = call.integers(1);
  const Index length = count_of(shape, batch_rank + depth);
  const Index per_batch = count_of(tuples, batch_rank);
  Integers positions = Integers::uninitialized(followed_by(tuples, part_of(shape, batch_rank + depth)));
  for (Index tuple = 0; tuple * length < positions.size(); ++tuple) {
    Index slice = tuple / per_batch;
    for (Index k = 0; k < depth; ++k) {
      slice = slice * shape[batch_rank + k] + from_front(indices[tuple * depth + k], shape[batch_rank + k], "index");
    }
    for (Index i = 0; i < length; ++i) positions[tuple * length + i] = slice * length + i;
  }
  return positions;
}

Outputs gather_elements(const Call& call) {
  return Value(picked(call.tensor(0), element_positions(call)), call.type(0));
}

Outputs gather_nd(const Call& call) {
  return Value(picked(call.tensor(0), slice_positions(call, call.int_attribute("batch_dims", 0))), call.type(0));
}

template <typename T, typename Combine>
Value scattered(const Value& data, const Value& updates, const Integers& positions, Combine combine) {
  auto y = Array<T>::copy_of(data.tensor);
  const Array<T> values(updates.tensor);
  for (Index i = 0; i < positions.size(); ++i) y[positions[i]] = combine(y[positions[i]], values[i]);
  return y.as(data.type);
}

template <typename T>
Value overwritten(const Call& call, const Value& data, const Value& updates, const Integers& positions) {
  auto y = Array<T>::copy_of(data.tensor);
  const Array<T> values(updates.tensor);
  std::vector<bool> written(y.size());
  Tensor collides(DType::boolean, y.shape());
  for (Index i = 0; i < positions.size(); ++i) {
    if (written[positions[i]] && y[positions[i]] != values[i]) collides.writable<std::uint8_t>()[positions[i]] = 1;
    written[positions[i]] = true;
    y[positions[i]] = values[i];
  }
  report_undefined(call, 0, collides, "scattering two values to one place is undefined");
  return y.as(data.type);
}

Value added(const Value& data, const Value& updates, const Integers& positions, const Sums& sums) {
  Reals y = Reals::copy_of(data.tensor);
  // Places that get no update are no sums, and must not be rounded as such.
  Reals totals = is_exact(sums) ? y : Reals::copy_of(data.tensor);
  const Reals terms(updates.tensor);
  RunningSums running(sums, totals.row(0, totals.size()));
  for (Index i = 0; i < positions.size(); ++i) running.add_at(positions[i], terms[i]);
  running.finish();
  for (const Index position : positions) y[position] = totals[position];
  return y.as(data.type);
}

Value scatter(const Call& call, Index updates_position, const Integers& positions) {
  const Value& data = call.input(0);
  const Value& updates = call.input(updates_position);
  require_alike(data, updates);
  call.require_shape(updates_position, positions.shape());
  const std::string_view reduction = call.choice("reduction", {"none", "add", "mul", "max", "min"});
  if (reduction == "none") {
    return is_float(data.type) ? overwritten<double>(call, data, updates, positions)
                               : overwritten<Index>(call, data, updates, positions);
  }
  if (is_float(data.type)) {
    if (reduction == "add") return added(data, updates, positions, call.sums());
    return scattered<double>(data, updates, positions, [=](double a, double b) {
      if (reduction == "mul") return a * b;
      return reduction == "max" ? larger(a, b) : smaller(a, b);
    });
  }
  return scattered<Index>(data, updates, positions, [=, flip = order_flip(data.type)](Index a, Index b) {
    if (reduction == "add") return wrapping_add(a, b);
    if (reduction == "mul") return wrapping_multiply(a, b);
    return ((a ^ flip) > (b ^ flip)) == (reduction == "max") ? a : b;
  });
}

Outputs scatter_elements(const Call& call) { return scatter(call, 2, element_positions(call)); }
Outputs scatter_nd(const Call& call) { return scatter(call, 2, slice_positions(call, 0)); }

Outputs tensor_scatter(const Call& call) {
  const Shape& cache = call.shape(0);
  const Index axis = call.axis(-2);
  require(axis > 0, "axis cannot be the batch");
  const Shape& update = call.shape_of_rank(1, call.rank(0));
  require(with_extent(update, axis, cache[axis]) == cache && update[axis] <= cache[axis],
          "the update does not fit the cache");
  if (call.has(2)) call.require_shape(2, {cache[0]});
  const Integers starts = call.has(2) ? call.integers(2) : Integers::zeros({cache[0]});
  const bool circular = call.choice("mode", {"linear", "circular"}) == "circular";
  const Shape strides = strides_of(cache);
  Integers positions = Integers::zeros(update);
  Shape at(update.size());
  for (Index i = 0; i < positions.size(); ++i, advance(at, update)) {
    const Index start = circular ? wrapped(starts[at[0]], cache[axis]) : starts[at[0]];
    require(circular || (start >= 0 && start <= cache[axis] - update[axis]), "a write index is out of range");
    for (Index k = 0; k < std::ssize(cache); ++k)
      positions[i] += strides[k] * (k == axis ? (start + at[k]) % cache[k] : at[k]);
  }
  return scatter(call, 1, positions);
}

Outputs compress(const Call& call) {
  const bool flat = !call.has_attribute("axis");
  const Tensor x = flat ? call.tensor(0).reshaped({call.tensor(0).size()}) : call.tensor(0);
  const Index axis = flat ? 0 : call.axis(0);
  const Integers condition = call.integers(1);
  Shape kept;
  for (Index i = 0; i < condition.size(); ++i) {
    if (condition[i] != 0) kept.push_back(from_front(i, x.shape()[axis], "index"));
  }
  return Value(taken(x, axis, kept), call.type(0));
}

Outputs non_zero(const Call& call) {
  const Shape& shape = call.shape(0);
  const Integers set(converted(call.tensor(0), DType::boolean));
  if (shape.empty()) {
    const bool has_row = open_answer(call, {"the shape of NonZero of a scalar", {"one row", "no rows"}}) == 0;
    return Value(Tensor(DType::i64, {has_row ? 1 : 0, set[0]}));
  }
  Shape found;
  Shape at(shape.size());
  for (Index i = 0; i < set.size(); ++i, advance(at, shape)) {
    if (set[i] != 0) found.insert(found.end(), at.begin(), at.end());
  }
  return Value(
      permuted(Tensor::from_integers(DType::i64, {std::ssize(found) / call.rank(0), call.rank(0)}, found), {1, 0}));
}

Integers whole_numbers(const Value& value) {
  if (!is_float(value.type)) return Integers(value.tensor);
  return Integers(
      truncated(mapped(Reals(value.tensor), [&](double x) { return as_declared(x, value.type); }), DType::i64).tensor);
}

Outputs one_hot(const Call& call) {
  const Integers indices = whole_numbers(call.input(0));
  const Integers depths = whole_numbers(call.input(1));
  require(depths.size() == 1 && depths[0] > 0, "depth must be one positive number");
  const Index depth = depths[0];
  call.require_shape(2, {2});
  const Index axis = from_front(call.int_attribute("axis", -1), call.rank(0) + 1, "axis");
  Integers hot = Integers::zeros(followed_by(indices.shape(), {depth}));
  for (Index i = 0; i < indices.size(); ++i) {
    const Index index = indices[i] < 0 && call.opset() >= 11 ? indices[i] + depth : indices[i];
    if (index >= 0 && index < depth) hot[i * depth + index] = 1;
  }
  return Value(with_axis_moved(picked(call.tensor(2), hot), call.rank(0), axis), call.type(2));
}

template <terms::Counter Collisions>
void with_reduction(const Node& node, Description& description) {
  const std::string reduction = node.get<std::string>("reduction", "none");
  if (reduction == "max" || reduction == "min") description = {Kind::selection};
  if (reduction == "add" || reduction == "mul") description = {.kind = Kind::reduction, .terms = Collisions};
  if (reduction == "add") description.properties |= kCancels;
}

constexpr Operator kIndexingOperators[] = {
    {"Compress", compress, {Kind::move, kDiscardsNan}, 2, "axis"},
    {"Gather", gather, {Kind::move, kDiscardsNan | kLooksUp}, 2, "axis:axis"},
    {"GatherElements", gather_elements, {Kind::move, kDiscardsNan | kLooksUp}, 2, "axis:axis"},
    {"GatherND", gather_nd, {Kind::move, kDiscardsNan}, 2, "batch_dims"},
    {"NonZero", non_zero, {Kind::comparison}},
    {"OneHot", one_hot, {.kind = Kind::selection, .settings = {0, 1}, .own_types = {0, 1}}, 3, "axis"},
    {"Scatter", scatter_elements, {.kind = Kind::move, .data = {0, 2}}, 3, "axis"},
    {"ScatterElements",
     scatter_elements,
     {.kind = Kind::move, .data = {0, 2}, .amend = with_reduction<terms::colliding_elements>},
     3,
     "reduction:none|add|mul|max|min axis"},
    {"ScatterND",
     scatter_nd,
     {.kind = Kind::move, .data = {0, 2}, .amend = with_reduction<terms::colliding_slices>},
     3,
     "reduction:none|add|mul|max|min"},
    {"TensorScatter", tensor_scatter, {.kind = Kind::move, .data = {0, 1}}, 3, "axis mode"},
};

}  // namespace

Family indexing_operators() { return kIndexingOperators; }

}  // namespace whydiff::exact
