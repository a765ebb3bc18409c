#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "core/error.h"
#include "exact/array.h"

namespace whydiff::exact {

class Scope;

/// Throws Error with the message unless the condition holds.
void require(bool condition, std::string_view message);
/// A position in [-extent, extent), counted from the front. `what` names it in the error.
Index from_front(Index position, Index extent, std::string_view what);
/// Distinct axes, counted from the front.
Shape checked_axes(Shape axes, Index rank);
/// Throws unless the values can be operands of one operation: all floats, or of one integer type.
void require_alike(const Value& a, const Value& b);

/// One use of an operator. Each accessor checks what it reads, and throws Error if the model breaks the rules.
class Call {
 public:
  Call(const Node& node, const Values& inputs, Index opset, const Scope& scope)
      : node_(node), inputs_(inputs), opset_(opset), scope_(scope) {}

  const Node& node() const { return node_; }
  const std::string& op_type() const { return node_.op_type; }
  Index opset() const { return opset_; }
  const Scope& scope() const { return scope_; }
  const Sums& sums() const;
  /// Throws Unsupported for older opsets.
  void supported_from(Index opset) const;

  Index input_count() const { return std::ssize(inputs_); }
  Index output_count() const { return std::ssize(node_.outputs); }
  bool has(Index input) const { return input < input_count() && inputs_[input].has_value(); }
  bool wants(Index output) const { return output < output_count() && !node_.outputs[output].empty(); }

  /// A tensor or a sequence.
  const Value& value(Index position) const;
  const std::vector<Value>& sequence(Index position) const;
  /// A tensor.
  const Value& input(Index position) const;
  const Value& float_input(Index position) const;
  const Tensor& tensor(Index position) const { return input(position).tensor; }
  DType type(Index position) const { return input(position).type; }
  const Shape& shape(Index position) const { return tensor(position).shape(); }
  const Shape& shape_of_rank(Index position, Index rank) const;
  const Shape& shape_of_rank_at_least(Index position, Index rank) const;
  Index rank(Index position) const { return std::ssize(shape(position)); }
  void require_shape(Index position, const Shape& expected) const;

  Reals reals(Index position) const { return Reals(float_input(position).tensor); }
  Reals reals(Index position, const Shape& expected) const;
  Reals reals_or_zeros(Index position, const Shape& expected) const;
  Integers integers(Index position) const;
  /// The elements of an integer tensor.
  Shape list(Index position) const;
  /// The one element of a tensor.
  Index integer(Index position) const;
  double real(Index position) const;

  bool has_attribute(const std::string& name) const { return node_.attributes.contains(name); }
  Index int_attribute(const std::string& name) const;
  Index int_attribute(const std::string& name, Index otherwise) const;
  bool flag(const std::string& name, bool otherwise = false) const { return int_attribute(name, otherwise) != 0; }
  /// The specification's defaults are f32 numbers, like the attributes that they stand for.
  double float_attribute(const std::string& name, float otherwise) const;
  const Shape& ints_attribute(const std::string& name) const;
  Shape ints_attribute(const std::string& name, Shape otherwise) const;
  std::vector<double> floats_attribute(const std::string& name) const;
  const std::string& string_attribute(const std::string& name) const;
  Names strings_attribute(const std::string& name) const;
  const Tensor& tensor_attribute(const std::string& name) const;
  const Graph& graph_attribute(const std::string& name) const;
  /// An attribute that holds one of the options, the first by default.
  std::string_view choice(const std::string& name, std::initializer_list<std::string_view> options) const;
  /// An attribute that holds an ONNX type number. Absent or 0 gives `otherwise`.
  DType type_attribute(const std::string& name, DType otherwise) const;
  /// The attribute "axis", as an axis of the first input counted from the front.
  Index axis(Index otherwise) const { return from_front(int_attribute("axis", otherwise), rank(0), "axis"); }
  /// A list that is an attribute in older opsets and an input in newer ones.
  std::optional<Shape> attribute_or_input(const std::string& name, Index position) const;

 private:
  template <typename T>
  const T& attribute(const std::string& name) const;

  const Node& node_;
  const Values& inputs_;
  Index opset_;
  const Scope& scope_;
};

}  // namespace whydiff::exact
