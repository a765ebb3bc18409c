#include "findings/doctor_results.h"
#include "render/json_values.h"
#include "render/sections.h"

namespace whydiff {
namespace {

template <typename T>
void set_if_known(Json& object, const char* key, const std::optional<T>& value) {
  if (value) object[key] = *value;
}

Json profile_json(const FloatProfile& profile) {
  Json object = Json::object();
  for (const FloatTrait& trait : kFloatTraits) set_if_known(object, trait.key, profile.*trait.member);
  for (const FunctionAccuracy& function : profile.functions) {
    Json& entry = object["functions"][function.name] = {{"ulps", number(function.ulps)}};
    set_if_known(entry, "limit", function.limit);
    if (function.limit) entry["within_limit"] = !function.exceeds_limit();
    if (function.native_ulps) entry["native_ulps"] = number(*function.native_ulps);
  }
  return object;
}

Json device_json(const DoctorDevice& device) {
  Json object{{"name", device.name}};
  set_unless_empty(object, "type", device.type);
  set_unless_empty(object, "vendor", device.vendor);
  set_unless_empty(object, "platform", device.platform);
  set_unless_empty(object, "driver", device.driver);
  set_unless_empty(object, "library", device.library);
  set_unless_empty(object, "version", device.version);
  set_unless_empty(object, "driver_version", device.driver_version);
  set_unless_empty(object, "address", device.address);
  if (device.compute_units > 0) object["compute_units"] = device.compute_units;
  object["status"] = name_of(device.health);
  set_unless_empty(object, "failed_step", device.failed_step);
  object["emulator"] = device.is_emulator;
  set_if_known(object, "duplicate_of", device.duplicate_of);
  set_unless_empty(object, "advertised", profile_json(device.advertised));
  if (device.measured) object["profile"] = profile_json(*device.measured);
  return object;
}

Json driver_json(const DoctorDriver& driver) {
  Json object{{"name", driver.label}, {"status", name_of(driver.health)}};
  set_unless_empty(object, "icd", driver.icd);
  set_unless_empty(object, "library", driver.library);
  set_unless_empty(object, "platforms", driver.platforms);
  set_unless_empty(object, "failed_step", driver.failed_step);
  if (driver.has_conflict) object["has_conflict"] = true;
  return object;
}

Json part_json(const LayerPart& part) {
  Json object{{"name", part.name}, {"status", name_of(part.health)}};
  set_unless_empty(object, "remark", part.remark);
  return object;
}

Json layer_json(const DoctorLayer& layer) {
  Json object = part_json({layer.name, layer.health, layer.remark});
  set_unless_empty(object, "library", layer.library);
  set_unless_empty(object, "version", layer.version);
  set_unless_empty(object, "devices", list_of(layer.parts, part_json));
  return object;
}

Json explanation_json(const CodeExplanation& explanation) {
  Json object{{"api", explanation.api}, {"name", explanation.name}};
  set_if_known(object, "code", explanation.code);
  object["certain"] = explanation.certain;
  set_unless_empty(object, "suspected", explanation.suspected);
  set_unless_empty(object, "remedy", explanation.remedy);
  return object;
}

}  // namespace

void add_json(const DoctorResults& doctor, Json& document) {
  if (doctor.source == DoctorResults::Source::code) {
    document["explanations"] = list_of(doctor.explanations, explanation_json);
    return;
  }
  document["devices"] = list_of(doctor.devices, device_json);
  if (doctor.host) document["host"] = {{"name", doctor.host_name}, {"profile", profile_json(*doctor.host)}};
  document["differences"] = doctor.differences;
  set_unless_empty(document, "drivers", list_of(doctor.drivers, driver_json));
  set_unless_empty(document, "layers", list_of(doctor.layers, layer_json));
  set_unless_empty(document, "lowest_broken_layer", doctor.lowest_broken_layer);
  set_unless_empty(document, "certain", doctor.certain);
  set_unless_empty(document, "suspected", doctor.suspected);
}

}  // namespace whydiff
