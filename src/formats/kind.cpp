#include "formats/kind.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <unordered_set>

#include "core/error.h"
#include "formats/ascend_header.h"
#include "formats/ascend_names.h"
#include "formats/json_dump.h"
#include "formats/long_names.h"
#include "formats/npy.h"
#include "formats/npz.h"
#include "formats/onnx_tensor.h"
#include "formats/openvino_dump.h"
#include "formats/printed_array.h"
#include "formats/safetensors.h"
#include "formats/signature.h"
#include "formats/table.h"
#include "formats/untyped.h"
#include "platform/encoding.h"
#include "platform/system.h"

namespace whydiff::formats {
namespace {

struct Extension {
  std::string_view text;
  Kind kind;
};

constexpr std::array<Extension, 14> kExtensions{{
    {"npy", Kind::npy},
    {"npz", Kind::npz},
    {"safetensors", Kind::safetensors},
    {"pb", Kind::onnx_tensor},
    {"tensorproto", Kind::onnx_tensor},
    {"ieb", Kind::openvino},
    {"json", Kind::json},
    {"raw", Kind::raw},
    {"bin", Kind::binary},
    {"dat", Kind::binary},
    {"txt", Kind::table},
    {"csv", Kind::table},
    {"tsv", Kind::table},
    {"str", Kind::table},
}};

constexpr std::size_t kSniffedBytes = 4096;

/// An npy file that was named as a raw one is still an npy file.
TensorEntry raw_entry(const std::string& stem, const std::string& path) {
  TensorEntry entry = headerless_entry(stem, path);
  entry.open = [open = entry.open, path] {
    return start_of(path, kNpyMagic.size()) == kNpyMagic ? npy_entry("", path).open() : open();
  };
  return entry;
}

}  // namespace

Kind kind_by_name(std::string_view file) {
  const std::size_t dot = file.rfind('.');
  if (dot == std::string_view::npos) return is_made_up_name(file) ? Kind::ascend : Kind::other;
  if (dot == 0) return Kind::other;
  if (is_openvino_gpu_name(file)) return Kind::openvino;
  const std::string extension = lower_case(file.substr(dot + 1));
  const auto* known = std::ranges::find(kExtensions, extension, &Extension::text);
  if (known != kExtensions.end()) return known->kind;
  return parse_ascend_device_name(file) ? Kind::ascend : dtype_spelled(extension) ? Kind::raw : Kind::other;
}

Kind kind_of_file(const std::string& path) {
  const std::string start = start_of(path, kSniffedBytes);
  const Kind named = kind_by_name(file_name_of(path));
  if (start.starts_with(kNpyMagic)) return Kind::npy;
  if (starts_like_zip(start)) return Kind::npz;
  // Both of these start with the length of their header, whose high bytes are zero.
  const bool has_length = start.size() > 10 && start.substr(4, 4) == std::string(4, '\0');
  if (has_length && start.substr(8, 2) == "{\"") return Kind::safetensors;
  // Values with no header may start with any bytes.
  const bool is_headerless = named == Kind::raw || named == Kind::binary || named == Kind::openvino;
  if ((!is_headerless && !has_length) || start.empty() || start.starts_with("version https:")) {
    refuse_known_mistakes(start, path);
  }
  if (named == Kind::npy || named == Kind::npz) refuse_foreign(start, path);
  const std::string text = text_at_start_of(path);
  if (named == Kind::json && starts_like_printed_array(text)) return Kind::table;
  if (named != Kind::other && (named != Kind::ascend || !looks_like_table(text))) return named;
  if (starts_like_ascend_file(start)) return Kind::ascend;
  if (text.starts_with('{') || text.find('{') < text.find_first_not_of("[{ \t\r\n")) return Kind::json;
  if (looks_like_table(text)) return Kind::table;
  throw Error(
      "{} is in no format that whydiff reads. Save the tensors with numpy.save, or if it holds bare values, name it "
      ".raw.",
      path);
}

bool holds_several(Kind kind) { return kind == Kind::npz || kind == Kind::safetensors || kind == Kind::json; }

std::string stem_of(std::string_view path) {
  const std::string_view file = file_name_of(path);
  const std::size_t dot = file.rfind('.');
  const bool is_known = dot != std::string_view::npos && dot > 0 &&
                        std::ranges::count(kExtensions, lower_case(file.substr(dot + 1)), &Extension::text) > 0;
  return std::string(is_known ? file.substr(0, dot) : file);
}

std::string_view without_widening(std::string_view stem) {
  for (const std::string_view mark : {"_to_float", "_to_int8"}) {
    if (stem.ends_with(mark)) return stem.substr(0, stem.size() - mark.size());
  }
  return stem;
}

TensorEntry entry_for(Kind kind, const std::string& path) {
  switch (kind) {
    case Kind::npy: return npy_entry(stem_of(path), path);
    case Kind::onnx_tensor: return onnx_tensor_entry(stem_of(path), path);
    case Kind::openvino: return openvino_entry(path);
    case Kind::table: return table_entry(stem_of(path), path);
    default: return raw_entry(stem_of(path), path);
  }
}

TensorEntry failing_entry(std::string name, std::string origin, const Error& error) {
  return {std::move(name), std::move(origin), [error]() -> Reader { throw Error("{}", error.what()); }};
}

std::vector<Part> parts_in(Kind kind, const std::string& path) {
  if (kind == Kind::json) return open_json_dump(path);
  std::vector<Part> parts(1);
  parts[0].source = kind == Kind::npz ? open_npz(path) : open_safetensors(path);
  return parts;
}

void add_damage(const TensorSource& source, const Names& unpaired, Names& messages) {
  const std::unordered_set<std::string_view> names(unpaired.begin(), unpaired.end());
  for (const TensorEntry& entry : source.entries) {
    if (!names.contains(entry.name)) continue;
    const Kind kind = kind_by_name(file_name_of(entry.origin));
    std::error_code no_such_file;
    // The origin of a tensor that was listed is a place in a file, and no path.
    if ((!holds_several(kind) && kind != Kind::ascend) || !std::filesystem::exists(entry.origin, no_such_file))
      continue;
    try {
      entry.open();
    } catch (const Error& error) {
      messages.emplace_back(error.what());
    }
  }
}

std::string start_of(const std::string& path, std::size_t bytes) {
  const File file = File::open(path);
  std::string start(std::min<std::size_t>(file.size(), bytes), '\0');
  file.read(0, start.data(), start.size());
  return start;
}

std::string text_at_start_of(const std::string& path) {
  std::string storage;
  return std::string(skim_text(start_of(path, kSniffedBytes), storage));
}

}  // namespace whydiff::formats
