#include "openvino/devices.h"

#include <algorithm>
#include <sstream>
#include <vector>

namespace whydiff::worker {
namespace {

using Devices = std::vector<std::string>;

/// "GPU(4),-NPU" names GPU with four requests, and rules NPU out. AUTO writes "(CPU)" while that stands in.
Devices devices_in(std::string list) {
  std::ranges::replace(list, ',', ' ');
  Devices devices;
  std::istringstream words(list);
  for (std::string word; words >> word;) {
    if (word.starts_with('-')) continue;
    word.erase(0, word.find_first_not_of('('));
    devices.push_back(word.substr(0, word.find_first_of("()")));
  }
  return devices;
}

/// A name without a number stands for whichever of its family is the default.
bool is_same_device(const std::string& a, const std::string& b) {
  return a == b || a == family_of(b) || b == family_of(a);
}

std::string value_of(const protocol::Settings& properties, const std::string& key) {
  return properties.contains(key) ? properties.at(key) : "";
}

/// MULTI is meant to use its whole list. The others use their first choice, and fall back to the rest.
Devices asked_devices(const std::string& device, const protocol::Settings& properties) {
  const std::size_t colon = device.find(':');
  Devices devices = devices_in(colon == std::string::npos ? value_of(properties, "MULTI_DEVICE_PRIORITIES")
                                                          : device.substr(colon + 1));
  const bool uses_all =
      family_of(device) == "MULTI" || value_of(properties, "PERFORMANCE_HINT") == "CUMULATIVE_THROUGHPUT";
  if (!uses_all && devices.size() > 1) devices.resize(1);
  return devices;
}

std::string joined(const Devices& devices, const std::string& separator) {
  std::string text;
  for (const std::string& device : devices) text += (text.empty() ? "" : separator) + device;
  return text;
}

}  // namespace

std::string family_of(const std::string& device) { return device.substr(0, device.find_first_of(".:")); }

protocol::Settings placement_on(const std::string& device, const protocol::Settings& properties,
                                const std::string& used) {
  const Devices running = devices_in(used);
  protocol::Settings facts{{"device", running.empty() ? device : joined(running, " ")}};
  const std::string family = family_of(device);
  if (family != "AUTO" && family != "HETERO" && family != "MULTI") {
    // A single device runs the whole model or refuses it.
    facts.insert({{"asked", device}, {"own_nodes", ""}});
    return facts;
  }
  const Devices asked = asked_devices(device, properties);
  if (asked.empty()) return facts;
  const auto missing_from = [](Devices these, const Devices& those) {
    std::erase_if(these, [&](const std::string& one) {
      return std::ranges::any_of(those, [&](const std::string& other) { return is_same_device(one, other); });
    });
    return these;
  };
  const Devices idle = missing_from(asked, running);
  facts["asked"] = joined(idle.empty() ? asked : idle, "+");
  facts["others"] = joined(idle.empty() ? missing_from(running, asked) : running, "\n");
  if (idle.empty()) facts["own_nodes"] = "";
  return facts;
}

std::string coarsest_precision(const std::string& device_properties) {
  for (const char* type : {"bf16", "f16", "f32"}) {
    if (device_properties.find(std::string("INFERENCE_PRECISION_HINT:") + type) != std::string::npos) return type;
  }
  return "";
}

}  // namespace whydiff::worker
