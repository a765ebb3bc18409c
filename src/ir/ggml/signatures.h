#pragma once

#include "ir/ggml/importer.h"

namespace whydiff::ggml {

/// How a node's inputs differ from ggml's sources.
enum class Order : std::uint8_t { as_given, activations_first, without_destination, with_destination };

/// What the importer knows of an operation.
struct Signature {
  std::string_view operation;
  /// The attribute for each of its parameters, split by spaces. `_` stands for one that has no bearing on the result,
  /// and a real number's name ends with `.`.
  std::string_view parameters;
  Order order = Order::as_given;
  /// The input that may be the bytes of weights.
  std::optional<std::size_t> weights;
  /// Whether its result's shape and type follow from no input.
  bool needs_shape = false;
  bool needs_type = false;
};

const Signature& signature_of(std::string_view operation);

/// A parameter that the signature lacks becomes an attribute that exact refuses, unless it is zero.
std::map<std::string, Attribute> attributes_of(const Record& kernel);

}  // namespace whydiff::ggml
