#include "runtime/emulation.h"

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "platform/encoding.h"

namespace whydiff {
namespace {

using Json = nlohmann::json;

/// Some numbers have a place only in some fields.
void require_possible(const DeviceModel& device) {
  if (device.storage == Number::tf32 || device.weights == Number::tf32) {
    throw Error("nothing is stored in tf32: products round their operands to it. Write emulate:f32,operands=tf32.");
  }
  if (device.accumulator == Number::i8) throw Error("accumulator cannot be \"i8\". Give a float type, such as f16.");
}

Json target_in(const std::string& path) {
  // A report may list a million tensors.
  const auto is_needed = [](int depth, Json::parse_event_t event, const Json& key) {
    return depth != 1 || event != Json::parse_event_t::key || key == "target";
  };
  const Json report = Json::parse(read_text(File::open(path)), is_needed, false);
  if (!report.is_object())
    throw Error("{} is not a JSON report. Give the file that --json wrote for a run on the device.", path);
  return report.value("target", Json());
}

}  // namespace

const Names& emulator_keys() {
  static const Names keys =
      split("like storage weights operands accumulator order rounding subnormals overflow constants", ' ');
  return keys;
}

DeviceModel device_in_report(const std::string& path) {
  const Json target = target_in(path);
  Json fields = target.contains("arithmetic") ? target.at("arithmetic") : Json::object();
  if (fields.is_object() && target.contains("precision")) fields.emplace("storage", target.at("precision"));
  if (!fields.contains("storage")) {
    throw Error(
        "{} does not say how its target computes: it has no target.arithmetic. Give the report of a `whydiff run` on "
        "the device, or of a `whydiff compare` with --model.",
        path);
  }
  DeviceModel device;
  try {
    for (const auto& [field, word] : fields.items()) {
      if (!word.is_string()) throw Error("{} must be a string.", field);
      if (!set_field(device, field, word.get<std::string>()))
        throw Error("\"{}\" is unknown. A later release may have written it.", field);
    }
    require_possible(device);
  } catch (const Error& error) {
    throw Error("in the target's arithmetic in {}, {}", path, error.what());
  }
  return device;
}

Spec emulator_spec(const SpecParts& parts) {
  DeviceModel device;
  bool has_storage = !parts.device.empty();
  for (const auto& [key, value] : parts.settings) {
    if (key == "like" && value.empty()) throw Error("in \"{}\", like needs the path of a JSON report.", parts.text);
    if (key == "like") device = device_in_report(value);
    has_storage = has_storage || key == "like" || key == "storage";
  }
  try {
    if (!parts.device.empty()) set_field(device, "storage", parts.device);
    for (const auto& [key, value] : parts.settings) {
      if (key != "like" && !set_field(device, key, value))
        throw Error("emulate has no option \"{}\". It takes {}.", shown_key(key), joined(emulator_keys(), ", "));
    }
    if (!has_storage) throw Error("emulate needs a type or a report. Write emulate:f16, or emulate,like=REPORT.json.");
    require_possible(device);
  } catch (const Error& error) {
    throw Error("in \"{}\", {}", parts.text, error.what());
  }
  const auto fields = fields_of(device);
  return {parts.text, RuntimeKind::emulate, fields.front().second, {fields.begin() + 1, fields.end()}};
}

DeviceModel emulated_device(const Spec& emulator) {
  DeviceModel device;
  set_field(device, "storage", emulator.device);
  for (const auto& [field, word] : emulator.options) set_field(device, field, word);
  return device;
}

std::string spec_for(const DeviceModel& device) {
  std::string text = "emulate";
  for (const auto& [field, word] : fields_of(device))
    text += field == "storage" ? ":" + word : fmt::format(",{}={}", field, word);
  return text;
}

}  // namespace whydiff
