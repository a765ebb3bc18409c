#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/tensor.h"
#include "core/text.h"

namespace whydiff {

struct Graph;
struct HostCall;

/// An attribute that refers to one of its enclosing function's.
struct AttributeReference {
  std::string name;
};

/// std::monostate stands for a kind that whydiff does not read, such as a tensor of strings.
using Attribute = std::variant<std::monostate, std::int64_t, double, std::string, std::vector<std::int64_t>,
                               std::vector<double>, Names, Tensor, std::shared_ptr<const Graph>, AttributeReference>;

/// A node that holds others: a branch, a loop or the call of a function.
struct Enclosure {
  std::string node;
  /// From 0, for a loop.
  std::optional<std::int64_t> iteration;
};

/// What a node is in the user's file, where that differs from what it is here.
struct Origin {
  std::string name;
  std::string op_type;
  /// The outermost first.
  std::vector<Enclosure> scope;
};

struct Node {
  /// The model's own name; for an unnamed node, "<op_type>:<first output>".
  std::string name;
  std::string op_type;
  /// Empty for ONNX's own operators.
  std::string domain;
  /// An empty name stands for an optional input or output that is left out.
  Names inputs;
  Names outputs;
  /// The tensors of enclosing graphs that its subgraphs read.
  Names captures;
  std::map<std::string, Attribute> attributes;
  Origin origin;
  /// Set if the program that called whydiff evaluates it.
  std::shared_ptr<const HostCall> host;

  /// Null if the attribute is absent or of another kind.
  template <typename T>
  const T* find(const std::string& attribute) const {
    const auto found = attributes.find(attribute);
    return found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
  }
  template <typename T>
  T get(const std::string& attribute, T otherwise) const {  // NOLINT(performance-unnecessary-value-param): it is moved
    const T* value = find<T>(attribute);
    return value != nullptr ? *value : std::move(otherwise);
  }
  /// Every tensor that it reads: inputs that are given, then captures.
  Names reads() const;
};

struct Dimension {
  /// Negative if dynamic.
  std::int64_t extent = -1;
  std::string symbol;
};

/// What a model declares about a value.
struct ValueInfo {
  std::string name;
  /// Nothing if undeclared, or not a tensor of a type that whydiff holds.
  std::optional<DType> dtype;
  /// Nothing if the rank is unknown.
  std::optional<std::vector<Dimension>> dimensions;
};

struct Graph {
  /// In an order that can be executed.
  std::vector<Node> nodes;
  /// Those that must be fed: none has an initializer.
  std::vector<ValueInfo> inputs;
  /// Inputs that have an initializer as their default.
  std::vector<ValueInfo> optional_inputs;
  std::vector<ValueInfo> outputs;
  /// In their stored types, sparse ones made dense. Those of a type that whydiff does not hold are left out.
  TensorMap initializers;
};

/// Version by domain, with "" for ONNX's own.
using Opsets = std::map<std::string, std::int64_t>;

/// An operator that the model defines by a graph.
struct Function {
  /// Its inputs and outputs have only names.
  Graph body;
  Opsets opsets;
  std::map<std::string, Attribute> defaults;
};

/// The file's own structure, kept so that an edit loses nothing that Graph leaves out.
class ModelDocument;

enum class ModelFormat : std::uint8_t { onnx, openvino_ir, ggml, hosted };

struct Model {
  std::string path;
  ModelFormat format = ModelFormat::onnx;
  Graph graph;
  Opsets opsets;
  /// By domain and name.
  std::map<std::pair<std::string, std::string>, Function> functions;
  std::shared_ptr<const ModelDocument> document;
};

}  // namespace whydiff
