#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "core/text.h"
#include "ir/ggml/types.h"

namespace whydiff::ggml {

struct Weight {
  std::string name;
  const Type* type = nullptr;
  /// The outermost axis first, as everywhere but in ggml.
  Shape shape;
  /// Mapped from the file, with a row on the last axis.
  Tensor bytes;
};

/// Of a list of texts, only the length is kept.
struct TextList {
  std::int64_t length = 0;
  bool operator==(const TextList&) const = default;
};

using Metadatum = std::variant<bool, std::int64_t, double, std::string, std::vector<double>, TextList>;

struct Gguf {
  std::string path;
  /// The names of its further parts, in the same folder.
  Names parts;
  std::map<std::string, Metadatum> metadata;
  std::vector<Weight> weights;

  /// "" if the key holds none.
  std::string text(const std::string& key) const;
};

/// By its name or its first bytes: Ollama's files have no extension.
bool is_gguf(const std::string& path);
/// With its further parts, if it is the first of several. Throws if the header claims what the file cannot hold.
Gguf read_gguf(const std::string& path);

}  // namespace whydiff::ggml
