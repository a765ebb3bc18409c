#include "findings/doctor_results.h"
#include "render/json_values.h"
#include "render/sections.h"
#include "render/wording/doctor/code_meanings.h"
#include "render/wording/doctor/float_traits.h"
#include "render/wording/wording.h"

namespace whydiff {
namespace {

template <typename T>
void set_if_known(Json& object, const char* key, const std::optional<T>& value) {
  if (value) object[key] = *value;
}

Json profile_json(const FloatProfile& profile) {
  Json object = Json::object();
  for (const TraitWords& words : kTraitWords) set_if_known(object, words.key, trait_of(profile, words.trait));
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
  if (device.failed_step) object["failed_step"] = name_of(*device.failed_step);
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
  if (driver.failed_step) object["failed_step"] = name_of(*driver.failed_step);
  if (driver.has_conflict) object["has_conflict"] = true;
  return object;
}

Json use_json(const VulkanUse& use) {
  Json object{{"status", name_of(use.kind)}, {"f16", use.f16}};
  set_unless_empty(object, "missing", use.missing);
  return object;
}

Json vulkan_device_json(const VulkanDevice& device) {
  Json object{{"name", device.name},
              {"type", name_of(device.type)},
              {"software", device.is_software()},
              {"version", device.version.text()}};
  set_unless_empty(object, "driver", device.driver);
  set_unless_empty(object, "driver_name", device.driver_name);
  set_unless_empty(object, "driver_version", device.driver_version);
  object["status"] = name_of(device.failure          ? Health::broken
                             : device.driver.empty() ? Health::untested
                                                     : Health::works);
  object["features"] = device.features;
  object["limits"] = device.limits;
  object["llama_cpp"] = use_json(device.llama_cpp);
  object["webgpu"] = use_json(device.webgpu);
  return object;
}

Json part_json(const LayerPart& part) {
  Json object{{"name", part.name}, {"status", name_of(part.health)}};
  set_unless_empty(object, "remark", sentence_of(part.remark));
  return object;
}

Json layer_json(const DoctorLayer& layer) {
  Json object = part_json({name_of(layer.kind), layer.health, layer.remark});
  set_unless_empty(object, "library", layer.library);
  set_unless_empty(object, "version", layer.version);
  set_unless_empty(object, "devices", list_of(layer.parts, part_json));
  return object;
}

Json explanation_json(const KnownCode& code) {
  const CodeMeaning& meaning = meaning_of_code(code.name);
  Json object{{"api", code.api}, {"name", code.name}};
  set_if_known(object, "code", code.code);
  object["certain"] = meaning.certain;
  set_unless_empty(object, "suspected", meaning.suspected);
  set_unless_empty(object, "remedy", meaning.remedy);
  return object;
}

}  // namespace

void add_json(const DoctorResults& doctor, Json& document) {
  if (doctor.source == DoctorResults::Source::code) {
    document["explanations"] = list_of(doctor.codes, explanation_json);
    return;
  }
  document["devices"] = list_of(doctor.devices, device_json);
  if (doctor.host) document["host"] = {{"name", doctor.host_name}, {"profile", profile_json(*doctor.host)}};
  document["differences"] = sentences_of(doctor.differences);
  set_unless_empty(document, "drivers", list_of(doctor.drivers, driver_json));
  if (doctor.source == DoctorResults::Source::machine) {
    document["vulkan"] = {{"devices", list_of(doctor.vulkan_devices, vulkan_device_json)},
                          {"drivers", list_of(doctor.vulkan_drivers, driver_json)}};
  }
  set_unless_empty(document, "layers", list_of(doctor.layers, layer_json));
  if (doctor.lowest_broken_layer) document["lowest_broken_layer"] = name_of(*doctor.lowest_broken_layer);
  set_unless_empty(document, "certain", sentences_of(doctor.certain));
  set_unless_empty(document, "suspected", sentences_of(doctor.suspected));
}

}  // namespace whydiff
