#include "exact/call.h"

#include <algorithm>

#include "exact/scope.h"

namespace whydiff::exact {

void require(bool condition, std::string_view message) {
  if (!condition) throw Error("{}", message);
}

Index from_front(Index position, Index extent, std::string_view what) {
  if (position < -extent || position >= extent) {
    throw Error("{} {} is outside [{}, {}]", what, position, -extent, extent - 1);
  }
  return position < 0 ? position + extent : position;
}

Shape checked_axes(Shape axes, Index rank) {
  std::vector<bool> seen(rank);
  for (Index& axis : axes) {
    axis = from_front(axis, rank, "axis");
    if (seen[axis]) throw Unsupported(fmt::format("axis {} is given twice, so the result is undefined", axis));
    seen[axis] = true;
  }
  return axes;
}

void require_alike(const Value& a, const Value& b) {
  if (a.type != b.type && !(is_float(a.type) && is_float(b.type))) {
    throw Error("its inputs must have one type, not {} and {}", name_of(a.type), name_of(b.type));
  }
}

const Sums& Call::sums() const { return scope_.hooks().sums; }

void Call::supported_from(Index opset) const {
  if (opset_ < opset)
    throw Unsupported(fmt::format("{} is implemented from opset {}, not {}", op_type(), opset, opset_));
}

const Value& Call::value(Index position) const {
  if (position < input_count()) {
    if (const auto& given = inputs_[position]) return *given;
  }
  throw Error("input {} is missing", position);
}

const std::vector<Value>& Call::sequence(Index position) const {
  const Value& given = value(position);
  if (!given.sequence) throw Error("input {} must be a sequence, not a tensor", position);
  return *given.sequence;
}

const Value& Call::input(Index position) const {
  const Value& given = value(position);
  if (given.sequence) throw Error("input {} must be a tensor, not a sequence", position);
  return given;
}

const Value& Call::float_input(Index position) const {
  const Value& given = input(position);
  if (!is_float(given.type))
    throw Unsupported(fmt::format("{} of {} is not implemented", op_type(), name_of(given.type)));
  return given;
}

const Shape& Call::shape_of_rank(Index position, Index rank) const {
  const Shape& given = shape(position);
  if (std::ssize(given) != rank) throw Error("input {} ({}) must have {} axes", position, shape_text(given), rank);
  return given;
}

const Shape& Call::shape_of_rank_at_least(Index position, Index rank) const {
  const Shape& given = shape(position);
  if (std::ssize(given) < rank) throw Error("input {} ({}) needs at least {} axes", position, shape_text(given), rank);
  return given;
}

void Call::require_shape(Index position, const Shape& expected) const {
  if (shape(position) != expected) {
    throw Error("input {} must have the shape {}, not {}", position, shape_text(expected), shape_text(shape(position)));
  }
}

Reals Call::reals(Index position, const Shape& expected) const {
  require_shape(position, expected);
  return reals(position);
}

Reals Call::reals_or_zeros(Index position, const Shape& expected) const {
  return has(position) ? reals(position, expected) : Reals::zeros(expected);
}

Integers Call::integers(Index position) const {
  if (is_float(type(position))) throw Error("input {} must hold integers, not {}", position, name_of(type(position)));
  return Integers(tensor(position));
}

Shape Call::list(Index position) const {
  const Integers elements = integers(position);
  return {elements.begin(), elements.end()};
}

Index Call::integer(Index position) const {
  const Integers elements = integers(position);
  if (elements.size() != 1) throw Error("input {} must hold one value, not {}", position, elements.size());
  return elements[0];
}

double Call::real(Index position) const {
  const Tensor& elements = tensor(position);
  if (elements.size() != 1) throw Error("input {} must hold one value, not {}", position, elements.size());
  return elements.at(0);
}

template <typename T>
const T& Call::attribute(const std::string& name) const {
  if (const T* found = node_.find<T>(name)) return *found;
  if (node_.find<std::monostate>(name) != nullptr) {
    throw Unsupported(fmt::format("attribute {} of {} has a type that whydiff does not hold", name, op_type()));
  }
  throw Error("attribute {} is {}", name, has_attribute(name) ? "of the wrong kind" : "missing");
}

Index Call::int_attribute(const std::string& name) const { return attribute<Index>(name); }

Index Call::int_attribute(const std::string& name, Index otherwise) const {
  return has_attribute(name) ? attribute<Index>(name) : otherwise;
}

double Call::float_attribute(const std::string& name, float otherwise) const {
  return has_attribute(name) ? attribute<double>(name) : otherwise;
}

const Shape& Call::ints_attribute(const std::string& name) const { return attribute<Shape>(name); }

Shape Call::ints_attribute(const std::string& name, Shape otherwise) const {
  if (has_attribute(name)) return attribute<Shape>(name);
  return otherwise;
}

std::vector<double> Call::floats_attribute(const std::string& name) const {
  return has_attribute(name) ? attribute<std::vector<double>>(name) : std::vector<double>();
}

const std::string& Call::string_attribute(const std::string& name) const { return attribute<std::string>(name); }

Names Call::strings_attribute(const std::string& name) const {
  return has_attribute(name) ? attribute<Names>(name) : Names();
}

const Tensor& Call::tensor_attribute(const std::string& name) const { return attribute<Tensor>(name); }

const Graph& Call::graph_attribute(const std::string& name) const {
  return *attribute<std::shared_ptr<const Graph>>(name);
}

std::string_view Call::choice(const std::string& name, std::initializer_list<std::string_view> options) const {
  if (!has_attribute(name)) return *options.begin();
  const std::string& given = string_attribute(name);
  const auto* found = std::find(options.begin(), options.end(), given);
  if (found == options.end())
    throw Unsupported(fmt::format("{} with {}={} is not implemented", op_type(), name, given));
  return *found;
}

DType Call::type_attribute(const std::string& name, DType otherwise) const {
  const Index number = int_attribute(name, 0);
  if (number == 0) return otherwise;
  if (const auto type = dtype_from_onnx(number)) return *type;
  throw Unsupported(fmt::format("whydiff does not hold ONNX's element type {}", number));
}

std::optional<Shape> Call::attribute_or_input(const std::string& name, Index position) const {
  if (has_attribute(name)) return ints_attribute(name);
  if (has(position)) return list(position);
  return std::nullopt;
}

}  // namespace whydiff::exact
