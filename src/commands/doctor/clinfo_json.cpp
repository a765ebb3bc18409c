#include <nlohmann/json.hpp>
#include <sstream>

#include "commands/doctor/clinfo.h"
#include "core/error.h"

namespace whydiff {
namespace {

using Json = nlohmann::json;

/// clinfo's own output nests six deep, and printing a value recurses.
constexpr std::size_t kMaxDepth = 16;

constexpr std::pair<const char*, DeviceFact> kKeys[] = {
    {"CL_DEVICE_NAME", DeviceFact::name},
    {"CL_DEVICE_TYPE", DeviceFact::type},
    {"CL_DEVICE_VENDOR", DeviceFact::vendor},
    {"CL_DEVICE_VERSION", DeviceFact::version},
    {"CL_DRIVER_VERSION", DeviceFact::driver_version},
    {"CL_DEVICE_PCI_BUS_INFO_KHR", DeviceFact::address},
    {"CL_DEVICE_TOPOLOGY_AMD", DeviceFact::address},
    {"CL_DEVICE_MAX_COMPUTE_UNITS", DeviceFact::compute_units},
    {"CL_DEVICE_AVAILABLE", DeviceFact::available},
    {"CL_DEVICE_SINGLE_FP_CONFIG", DeviceFact::float_flags},
    {"CL_DEVICE_EXTENSIONS", DeviceFact::extensions},
};

/// The strings and numbers of a value, whatever objects and lists they are in.
std::string words_of(const Json& value, std::size_t depth = 0) {
  if (value.is_string()) return value;
  if (!value.is_structured()) return value.dump();
  Names words;
  for (const Json& member : value) {
    if (depth < kMaxDepth && !member.is_number()) words.push_back(words_of(member, depth + 1));
  }
  return joined(words, " ");
}

std::string fact_of(const Json& object, const char* key) {
  std::istringstream stream(object.contains(key) ? words_of(object[key]) : "");
  Names words;
  for (std::string word; stream >> word;) words.push_back(word);
  return joined(words, " ");
}

void add_device(const Json& entry, Clinfo& result) {
  DoctorDevice device{.platform = result.platforms.back().name, .platform_index = std::ssize(result.platforms) - 1};
  for (const auto& [key, fact] : kKeys) {
    if (entry.contains(key)) set_fact(device, fact, fact_of(entry, key));
  }
  for (const PastedError& error : errors_in(words_of(entry), device.platform)) result.errors.push_back(error);
  result.devices.push_back(device);
}

}  // namespace

Clinfo read_clinfo_json(const std::string& text, const std::string& file) {
  const std::size_t key = std::min(text.find("\"platforms\""), text.find("\"devices\""));
  std::istringstream stream(text.substr(std::min(text.rfind('{', key), text.size())));
  Json document;
  try {
    stream >> document;
  } catch (const Json::exception&) {
    // clinfo stops in the middle of its JSON when a driver fails.
    if (auto errors = errors_in(text, ""); !errors.empty()) return {.errors = std::move(errors)};
    throw Error(
        "{} starts as `clinfo --json` does, but is cut off or damaged. Give all of it, or plain clinfo's output.",
        file);
  }
  if (!document.is_object()) return {};
  const Json& platforms = document["platforms"];
  const Json& lists = document["devices"];
  Clinfo result;
  if (!platforms.is_array()) return result;
  result.platform_count = platforms.size();
  for (std::size_t i = 0; i < platforms.size(); ++i) {
    result.platforms.push_back({fact_of(platforms[i], "CL_PLATFORM_NAME")});
    if (!lists.is_array() || i >= lists.size() || !lists[i].contains("online") || !lists[i]["online"].is_array())
      continue;
    result.platforms.back().device_count = lists[i]["online"].size();
    for (const Json& entry : lists[i]["online"]) add_device(entry, result);
  }
  return result;
}

}  // namespace whydiff
