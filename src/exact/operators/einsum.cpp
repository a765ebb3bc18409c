// Einsum as a chain of batched matrix products.

#include <algorithm>
#include <cctype>
#include <map>
#include <utility>

#include "exact/layout.h"
#include "exact/product.h"
#include "exact/registry.h"

namespace whydiff::exact {
namespace {

/// A label for each axis: a letter's code, or -1, -2, ... for the axes of an ellipsis, from its end.
using Labels = Shape;

struct Term {
  Tensor tensor;
  Labels labels;

  Index extent(Index label) const { return tensor.shape()[std::ranges::find(labels, label) - labels.begin()]; }
};

bool contains(const Labels& labels, Index label) { return std::ranges::count(labels, label) > 0; }

Labels those_in(Labels labels, const Labels& wanted) {
  std::erase_if(labels, [&](Index label) { return !contains(wanted, label); });
  return labels;
}

Labels those_not_in(Labels labels, const Labels& unwanted) {
  std::erase_if(labels, [&](Index label) { return contains(unwanted, label); });
  return labels;
}

Labels labels_of(std::string_view text, Index ellipsis_rank) {
  Labels labels;
  for (bool first_ellipsis = true; !text.empty();) {
    if (text.starts_with("...") && std::exchange(first_ellipsis, false)) {
      for (Index label = -ellipsis_rank; label < 0; ++label) labels.push_back(label);
      text.remove_prefix(3);
      continue;
    }
    require(std::isalpha(static_cast<unsigned char>(text.front())) != 0, "the equation is malformed");
    labels.push_back(text.front());
    text.remove_prefix(1);
  }
  return labels;
}

/// An operand with each label once: a repeated one takes the diagonal.
Term diagonal_of(const Tensor& tensor, const Labels& labels) {
  const Shape source_strides = strides_of(tensor.shape());
  Labels distinct;
  Shape shape;
  Shape strides;
  for (std::size_t axis = 0; axis < labels.size(); ++axis) {
    const Index place = std::ranges::find(distinct, labels[axis]) - distinct.begin();
    if (place == std::ssize(distinct)) {
      distinct.push_back(labels[axis]);
      shape.push_back(tensor.shape()[axis]);
      strides.push_back(0);
    }
    require(shape[place] == tensor.shape()[axis], "the axes of a diagonal must have one length");
    strides[place] += source_strides[axis];
  }
  return {distinct == labels ? tensor : strided(tensor, shape, strides), distinct};
}

/// The term with one axis for each group of labels.
Tensor grouped(const Term& term, const std::vector<Labels>& groups) {
  Shape order;
  Shape shape;
  for (const Labels& group : groups) {
    shape.push_back(1);
    for (const Index label : group) {
      order.push_back(std::ranges::find(term.labels, label) - term.labels.begin());
      shape.back() *= term.extent(label);
    }
  }
  return permuted(term.tensor, order).reshaped(shape);
}

/// Multiplies two terms, and sums over the labels that they share and that are not needed later.
Term contracted(const Term& a, const Term& b, const Labels& needed, DType type, const Sums& sums) {
  const Labels batch = those_in(those_in(a.labels, b.labels), needed);
  const Labels summed = those_not_in(those_in(a.labels, b.labels), needed);
  const Labels rows = those_not_in(a.labels, b.labels);
  const Labels columns = those_not_in(b.labels, a.labels);
  const Labels labels = followed_by(followed_by(batch, rows), columns);
  Shape shape;
  for (const Index label : labels) shape.push_back(contains(a.labels, label) ? a.extent(label) : b.extent(label));
  return {
      matrix_product(grouped(a, {batch, rows, summed}), grouped(b, {batch, summed, columns}), type, multiplier(sums))
          .reshaped(shape),
      labels};
}

/// Sums over the labels that are not needed.
Term summed_to(const Term& term, const Labels& needed, DType type, const Sums& sums) {
  const Labels summed = those_not_in(term.labels, needed);
  if (summed.empty()) return term;
  Shape shape;
  for (const Index label : summed) shape.push_back(term.extent(label));
  const Term ones{broadcast_to(Tensor::from_integers(DType::i64, {}, Shape{1}), shape), summed};
  return contracted(term, ones, needed, type, {.partials = sums.partials, .totals = sums.totals});
}

Outputs einsum(const Call& call) {
  std::string equation = call.string_attribute("equation");
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  const Names operands = split(equation.substr(0, arrow), ',');
  require(std::ssize(operands) == call.input_count(), "the equation must have a term for each input");

  std::vector<Term> terms;
  std::map<Index, Index> extents;
  std::map<Index, Index> uses;
  Index ellipsis_rank = 0;
  for (Index i = 0; i < call.input_count(); ++i) {
    require_alike(call.input(0), call.input(i));
    const Index unnamed = call.rank(i) - std::ssize(labels_of(operands[i], 0));
    const Labels labels = labels_of(operands[i], unnamed);
    require(std::ssize(labels) == call.rank(i), "a term of the equation does not match its input's axes");
    ellipsis_rank = std::max(ellipsis_rank, unnamed);
    for (Index axis = 0; axis < call.rank(i); ++axis) {
      Index& extent = extents.try_emplace(labels[axis], 1).first->second;
      extent = broadcast_shape({extent}, {call.shape(i)[axis]}).front();
      ++uses[labels[axis]];
    }
    terms.push_back(diagonal_of(call.tensor(i), labels));
  }

  Labels output;
  if (arrow != std::string::npos) output = labels_of(equation.substr(arrow + 2), ellipsis_rank);
  for (const auto& [label, count] : uses) {
    if (arrow == std::string::npos && (label < 0 || count == 1)) output.push_back(label);
  }
  const auto shape_for = [&](const Labels& labels) {
    Shape shape;
    for (const Index label : labels) shape.push_back(extents[label]);
    return shape;
  };
  for (const Index label : output)
    require(uses.contains(label) && std::ranges::count(output, label) == 1, "the equation's output is malformed");

  const DType type = call.type(0);
  const Sums& sums = call.sums();
  for (Term& term : terms) term.tensor = broadcast_to(term.tensor, shape_for(term.labels));
  Term result = terms.front();
  for (std::size_t i = 1; i < terms.size(); ++i) {
    Labels needed = output;
    for (std::size_t later = i + 1; later < terms.size(); ++later) needed = followed_by(needed, terms[later].labels);
    result = contracted(summed_to(result, followed_by(needed, terms[i].labels), type, sums),
                        summed_to(terms[i], followed_by(needed, result.labels), type, sums), needed, type, sums);
  }
  const Tensor y = grouped(summed_to(result, output, type, sums), {output}).reshaped(shape_for(output));
  return Value(is_float(type) ? y : converted(y, type), type);
}

void with_operand_count(const Node& node, Description& description) {
  if (node.inputs.size() < 2)
    description = {.kind = Kind::reduction, .properties = kCancels, .terms = terms::contraction};
}

constexpr Operator kEinsumOperators[] = {
    {"Einsum",
     einsum,
     {.kind = Kind::product,
      .factors = kAllInputs,
      .terms = terms::contraction,
      .channels = terms::einsum_channels,
      .amend = with_operand_count},
     kAnyNumber,
     "equation"},
};

}  // namespace

Family einsum_operators() { return kEinsumOperators; }

}  // namespace whydiff::exact
