#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"
#include "formats/tree.h"

namespace whydiff::formats {

/// In the order in which a folder's files are trusted to be its dump, and not something that lies beside it.
enum class Kind : std::uint8_t {
  npy,
  ascend,
  openvino,
  onnx_tensor,
  raw,
  npz,
  safetensors,
  json,
  binary,
  table,
  other
};

Kind kind_by_name(std::string_view file);
/// For a file that the user named: its content counts for more than its name. Throws if it is no dump.
Kind kind_of_file(const std::string& path);

bool holds_several(Kind kind);
/// The file's name without its folder and extension.
std::string stem_of(std::string_view path);

/// Without the `_to_float` or `_to_int8` by which trtexec marks a tensor of a type that NumPy lacks.
std::string_view without_widening(std::string_view stem);

/// For the kinds with one tensor to a file.
TensorEntry entry_for(Kind kind, const std::string& path);
/// Stands in for what cannot be read, and throws the error when it is opened.
TensorEntry failing_entry(std::string name, std::string origin, const Error& error);
/// For those that hold several.
std::vector<Part> parts_in(Kind kind, const std::string& path);

/// Adds a message for each of the `unpaired` entries that stands in for a file whose tensors could not be listed.
/// Their names are unknown, so it pairs with nothing and would never be opened.
void add_damage(const TensorSource& source, const Names& unpaired, Names& messages);

/// Up to `bytes` from the start of a file.
std::string start_of(const std::string& path, std::size_t bytes);
/// Enough to tell what a text file holds. It need not be text.
std::string text_at_start_of(const std::string& path);

}  // namespace whydiff::formats
