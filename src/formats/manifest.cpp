#include "formats/manifest.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "core/error.h"
#include "formats/bounds.h"
#include "platform/encoding.h"
#include "platform/file.h"

namespace whydiff::formats {
namespace {

using Json = nlohmann::ordered_json;

/// Raised only for a change that an older reader would misread. Unknown keys are ignored.
constexpr std::int64_t kVersion = 1;
/// In the order of Role.
constexpr std::array<std::string_view, 4> kRoleNames{"unknown", "input", "intermediate", "output"};

[[noreturn]] void refuse(const std::string& path, std::string_view reason) {
  throw Error("{} is damaged: {}. Dump again, or delete it to read the folder as plain npy files.", path, reason);
}

bool is_utf8(const std::string& text) {
  const Json value = text;
  return value.dump(-1, ' ', false, Json::error_handler_t::replace) ==
         value.dump(-1, ' ', false, Json::error_handler_t::ignore);
}

std::string to_hex(const std::string& bytes) {
  std::string hex;
  for (const char byte : bytes) hex += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return hex;
}

std::string from_hex(const std::string& hex, const std::string& path) {
  std::string bytes;
  for (std::size_t i = 0; i < hex.size(); i += 2) {
    unsigned char byte = 0;
    const char* digits = hex.data() + i;
    if (i + 1 == hex.size() || std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) {
      refuse(path, "a name_hex is not hexadecimal");
    }
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

/// Checked before parsing, since nlohmann's own hook for it takes quadratic time on a long array.
bool is_too_deep(std::string_view json) {
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < json.size() && depth <= kMaxJsonDepth; ++i) {
    if (json[i] == '\\') {
      ++i;
    } else if (json[i] == '"') {
      quoted = !quoted;
    } else if (!quoted) {
      depth += (json[i] == '[' || json[i] == '{') - (json[i] == ']' || json[i] == '}');
    }
  }
  return depth > kMaxJsonDepth;
}

ManifestEntry entry_from(const Json& json, const std::string& path) {
  ManifestEntry entry;
  entry.name = json.contains("name_hex") ? from_hex(json.at("name_hex").get<std::string>(), path)
                                         : json.at("name").get<std::string>();
  entry.file = json.at("file").get<std::string>();
  if (entry.file.find_first_of("/\\") != std::string::npos || entry.file == "..") {
    refuse(path, fmt::format("the file {} is not directly in its folder", entry.file));
  }
  if (!json.at("index").is_number_integer()) refuse(path, "an index is not a whole number");
  entry.index = json.at("index").get<std::int64_t>();
  const auto* role = std::ranges::find(kRoleNames, json.at("role").get<std::string>());
  if (role == kRoleNames.end()) refuse(path, "a role is not input, intermediate, output or unknown");
  entry.role = static_cast<Role>(role - kRoleNames.begin());
  entry.dtype = dtype_named(json.value("type", ""));
  return entry;
}

Manifest manifest_from(const Json& json, const std::string& path) {
  const Json& version = json.at("version");
  if (!version.is_number_unsigned() || version == 0) refuse(path, "its version is not a positive number");
  if (version.get<std::uint64_t>() > kVersion) {
    throw Error("{} is in dump format {}, and this whydiff reads up to {}. Upgrade whydiff.", path, version.dump(),
                kVersion);
  }
  Manifest manifest{.producer = json.value("producer", "")};
  if (json.contains("precision")) {
    manifest.precision = dtype_named(json.at("precision").get<std::string>());
    if (!manifest.precision || !is_float(*manifest.precision)) refuse(path, "its precision is not a float type");
  }
  if (json.contains("placement")) {
    const Json& placement = json.at("placement");
    manifest.mixed_run = {placement.at("asked").get<std::string>(),
                          placement.at("ran_on").get<std::map<std::string, std::string>>(),
                          placement.value("moved", Names{})};
  }
  if (!json.at("tensors").is_array()) refuse(path, "its tensors are not a list");
  std::unordered_set<std::string> files;
  for (const Json& tensor : json.at("tensors")) {
    const ManifestEntry& entry = manifest.tensors.emplace_back(entry_from(tensor, path));
    if (!files.insert(entry.file).second) refuse(path, fmt::format("it lists {} twice", entry.file));
  }
  return manifest;
}

}  // namespace

Manifest read_manifest(const std::string& path) {
  const File file = File::open(path);
  if (file.size() > kMaxManifestBytes) refuse(path, fmt::format("it is above {} MiB", kMaxManifestBytes >> 20));
  const std::string text = read_text(file);
  if (is_too_deep(text)) refuse(path, "it is nested too deeply");
  const Json json = Json::parse(text, nullptr, false);
  if (json.is_discarded()) refuse(path, "it is not valid JSON");
  try {
    return manifest_from(json, path);
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    refuse(path, reason.substr(reason.find(' ') + 1));
  }
}

std::optional<MixedRun> mixed_run_of(const TensorSource& source) {
  if (!source.true_names || source.entries.empty()) return std::nullopt;
  const auto path = std::filesystem::path(source.entries.front().origin).replace_filename(kManifestName);
  std::error_code ignored;
  const bool is_npy = source.entries.front().origin.ends_with(".npy");
  return is_npy && std::filesystem::is_regular_file(path, ignored) ? read_manifest(path.string()).mixed_run
                                                                   : std::nullopt;
}

std::string manifest_text(const Manifest& manifest) {
  Json json{{"version", kVersion}, {"producer", manifest.producer}};
  if (manifest.precision) json["precision"] = name_of(*manifest.precision);
  if (const std::optional<MixedRun>& run = manifest.mixed_run)
    json["placement"] = {{"asked", run->asked}, {"ran_on", run->ran_on}, {"moved", run->moved}};
  Json& tensors = json["tensors"] = Json::array();
  for (const ManifestEntry& entry : manifest.tensors) {
    Json& tensor = tensors.emplace_back(Json::object());
    tensor["name"] = entry.name;
    // JSON holds only Unicode, and ONNX names may be any bytes.
    if (!is_utf8(entry.name)) tensor["name_hex"] = to_hex(entry.name);
    tensor["file"] = entry.file;
    tensor["index"] = entry.index;
    tensor["role"] = kRoleNames[static_cast<std::size_t>(entry.role)];
    if (entry.dtype) tensor["type"] = name_of(*entry.dtype);
  }
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace whydiff::formats
