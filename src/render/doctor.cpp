#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "findings/doctor_results.h"
#include "findings/facts/doctor.h"
#include "render/sections.h"
#include "render/vulkan.h"
#include "render/wording/doctor/code_meanings.h"
#include "render/wording/doctor/float_traits.h"
#include "render/wording/doctor/health.h"
#include "render/wording/wording.h"

namespace whydiff {
namespace {

/// As many as fit beside each other.
constexpr std::size_t kProfileColumns = 5;
/// Parts with longer names are only counted.
constexpr std::size_t kLongestPartName = 30;

Tone tone_of(Health health) {
  return health == Health::broken                                    ? Tone::bad
         : health == Health::idle || health == Health::not_installed ? Tone::faint
                                                                     : Tone::plain;
}

std::string status_text(Health health, std::optional<ProbeStep> failed_step) {
  return failed_step ? fmt::format("fails at \"{}\"", name_of(*failed_step)) : health_text(health);
}

/// Their devices are listed or opened, and nothing is computed on them.
bool is_only_listed(const DoctorLayer& layer) {
  return layer.kind == Layer::level_zero || layer.kind == Layer::sycl || layer.kind == Layer::vulkan;
}

std::string status_text(const DoctorLayer& layer, Health health) {
  return health == Health::works && is_only_listed(layer) ? "found" : health_text(health);
}

std::string layer_part_text(const DoctorLayer& layer, const LayerPart& part, bool with_reason) {
  return fmt::format("{} {}{}", part.name,
                     part.health == Health::idle ? "not available" : status_text(layer, part.health),
                     with_reason && !part.remark.empty() ? ": " + sentence_of(part.remark) : "");
}

void add_devices(const DoctorResults& doctor, const TextStyle& style, Page& page) {
  const bool was_run = doctor.source == DoctorResults::Source::machine;
  std::vector<TableRow> rows{{{"OpenCL devices", "type", was_run ? "driver" : "platform", ""}}};
  for (const DoctorDevice& device : doctor.devices) {
    Names remarks;
    if (device.health != Health::untested) remarks.push_back(status_text(device.health, device.failed_step));
    const auto driver = std::ranges::find(doctor.drivers, device.driver, &DoctorDriver::label);
    if (device.health == Health::works && driver->has_conflict) remarks.back() += " only alone";
    if (device.is_emulator) remarks.emplace_back("emulator");
    if (device.duplicate_of) remarks.push_back(fmt::format("same as #{}", *device.duplicate_of));
    if (style.verbose && !device.driver_version.empty()) remarks.push_back("driver " + device.driver_version);
    rows.push_back({{fmt::format("#{} {}", rows.size() - 1, device.name), device.type,
                     was_run ? device.driver : device.platform, joined(remarks, ", ")},
                    tone_of(device.health)});
  }
  for (const DoctorDriver& driver : doctor.drivers) {
    if (std::ranges::count(doctor.devices, driver.label, &DoctorDevice::driver) > 0) continue;
    rows.push_back(
        {{"none", "", driver.label, status_text(driver.health, driver.failed_step)}, tone_of(driver.health)});
  }
  if (rows.size() > 1) page.table(rows);
}

void add_layers(const DoctorResults& doctor, const TextStyle& style, Page& page) {
  std::vector<TableRow> rows{{{"Layers", "", ""}}};
  for (const DoctorLayer& layer : doctor.layers) {
    Names remarks;
    if (!layer.remark.empty()) remarks.push_back(sentence_of(layer.remark));
    const bool has_long_names =
        std::ranges::any_of(layer.parts, [](const LayerPart& part) { return part.name.size() > kLongestPartName; });
    if (has_long_names) remarks.push_back("lists " + counted(layer.parts.size(), "device"));
    for (const LayerPart& part : layer.parts) {
      // A provider of remote services is not part of this machine.
      const Facts remark{part.remark};
      const auto* unused = find_fact<DoctorFact, doctor_facts::Unused>(remark);
      if (unused != nullptr && unused->reason == doctor_facts::Unused::Reason::remote) continue;
      if (!has_long_names && !style.verbose) remarks.push_back(layer_part_text(layer, part, false));
    }
    rows.push_back({{fmt::format("{} {}", name_of(layer.kind), layer.version), status_text(layer, layer.health),
                     joined(remarks, ", ")},
                    tone_of(layer.health)});
    if (!style.verbose) continue;
    if (!layer.library.empty()) rows.push_back({{"", "", layer.library}, Tone::faint});
    for (const LayerPart& part : layer.parts) {
      rows.push_back({{"", "", layer_part_text(layer, part, true)}, tone_of(part.health)});
    }
  }
  if (rows.size() > 1) page.table(rows);
}

std::string ulps_text(double ulps) {
  if (ulps < 100) return fmt::format("{:.2f}", ulps);
  return ulps < 1e5 ? with_commas(std::llround(ulps)) : fmt::format("{:.0e}", ulps);
}

std::string function_cell(const FunctionAccuracy& function) {
  return fmt::format("{}{}{}", ulps_text(function.ulps), function.exceeds_limit() ? "!" : "",
                     function.native_ulps ? fmt::format(" ({})", ulps_text(*function.native_ulps)) : "");
}

using Column = std::pair<std::string, const FloatProfile*>;

void add_profiles(std::span<const Column> columns, const std::string& heading, Page& page) {
  std::vector<TableRow> rows{{{heading}}};
  for (const auto& [label, profile] : columns) rows[0].cells.push_back(label);
  for (const TraitWords& words : kTraitWords) {
    TableRow row{{words.title}};
    for (const auto& [label, profile] : columns) {
      const std::optional<bool> value = trait_of(*profile, words.trait);
      row.cells.emplace_back(!value ? "" : *value ? "yes" : "no");
    }
    if (std::ranges::count(row.cells, "") < std::ssize(columns)) rows.push_back(row);
  }
  const std::vector<FunctionAccuracy>& functions = columns[0].second->functions;
  for (std::size_t i = 0; i < functions.size(); ++i) {
    TableRow row{{fmt::format("{} error", functions[i].name)}};
    if (functions[i].limit) row.cells[0] += fmt::format(", limit {}", *functions[i].limit);
    for (const auto& [label, profile] : columns) row.cells.push_back(function_cell(profile->functions[i]));
    rows.push_back(row);
  }
  if (rows.size() > 1) page.table(rows);
  if (!functions.empty()) {
    page.paragraph(
        "Errors are in ulps (units in the last place), with the native_ form in brackets. ! is over the limit.", 2,
        Tone::faint);
  }
}

void add_profiles(const DoctorResults& doctor, const TextStyle& style, Page& page) {
  std::vector<Column> measured;
  std::vector<Column> advertised;
  for (std::size_t i = 0; i < doctor.devices.size(); ++i) {
    if (const auto& profile = doctor.devices[i].measured) measured.emplace_back(fmt::format("#{}", i), &*profile);
    advertised.emplace_back(fmt::format("#{}", i), &doctor.devices[i].advertised);
  }
  if (doctor.host) measured.emplace_back("host", &*doctor.host);
  const auto add = [&](std::span<const Column> columns, const std::string& heading, std::size_t width) {
    for (std::size_t first = 0; first < columns.size(); first += width) {
      add_profiles(columns.subspan(first, std::min(width, columns.size() - first)), heading, page);
    }
  };
  // While something is broken, the last bits matter less than the room on the screen.
  if (style.verbose || !doctor.lowest_broken_layer) add(measured, "Floating point, measured", kProfileColumns);
  if (style.verbose) add(advertised, "Floating point, advertised", 2 * kProfileColumns);
}

void add_list(std::string_view heading, const Facts& facts, Page& page) {
  if (facts.empty()) return;
  page.end_line().paragraph(heading, 0, Tone::strong);
  for (const std::string& sentence : sentences_of(facts)) page.paragraph(sentence, 2);
}

void add_explanation(const KnownCode& known, Page& page) {
  if (!page.text().empty()) page.end_line();
  const std::int64_t code = known.code.value_or(0);
  const std::string number = !known.code ? "" : fmt::format(fmt::runtime(code > 0xffff ? " ({:#x})" : " ({})"), code);
  page.add(known.name, Tone::strong).add(fmt::format("{}, of {}", number, known.api)).end_line();
  const CodeMeaning& meaning = meaning_of_code(known.name);
  page.paragraph(fmt::format("Certain: {}", meaning.certain), 2);
  if (!meaning.suspected.empty()) page.paragraph(fmt::format("Suspected: {}", meaning.suspected), 2);
  if (!meaning.remedy.empty()) page.paragraph(fmt::format("Next: {}", meaning.remedy), 2, Tone::strong);
}

std::string machine_headline(const DoctorResults& doctor) {
  const std::string vulkan =
      doctor.vulkan_devices.empty() ? "" : "; Vulkan lists " + counted(doctor.vulkan_devices.size(), "device");
  if (doctor.drivers.empty()) return "this machine has no OpenCL driver" + vulkan;
  if (doctor.devices.empty() && std::ranges::count(doctor.drivers, Health::hidden, &DoctorDriver::health) > 0)
    return "the ICD loader shows programs no OpenCL device" + vulkan;
  const auto working = std::ranges::count(doctor.devices, Health::works, &DoctorDevice::health);
  const std::string devices =
      working == 0 ? "no OpenCL device works"
                   : fmt::format("{} work{}", counted(working, "OpenCL device"), working == 1 ? "s" : "");
  if (!doctor.lowest_broken_layer) {
    const auto is_hardware = [](const DoctorDevice& device) {
      return device.health == Health::works && device.type != "CPU" && !device.is_emulator;
    };
    if (working == 0) return "no fault was found, but no OpenCL device could be tested" + vulkan;
    return devices +
           (std::ranges::any_of(doctor.devices, is_hardware) ? ""
                                                             : ", but only on the CPU: OpenCL has no working GPU") +
           vulkan;
  }
  const Layer lowest = *doctor.lowest_broken_layer;
  return fmt::format("there is a fault in {}; {}{}",
                     lowest == Layer::opencl       ? "the OpenCL drivers"
                     : lowest == Layer::icd_loader ? "the ICD loader"
                                                   : name_of(lowest),
                     devices,
                     working > 0 && std::ranges::any_of(doctor.drivers, &DoctorDriver::has_conflict) ? " alone" : "");
}

}  // namespace

std::string doctor_headline(const DoctorResults& doctor) {
  if (doctor.source == DoctorResults::Source::machine) return machine_headline(doctor);
  if (doctor.source == DoctorResults::Source::code) {
    Names meanings;
    for (const KnownCode& code : doctor.codes) meanings.push_back(fmt::format("{} in {}", code.name, code.api));
    return "the code is " + joined(meanings, ", or ");
  }
  if (doctor.lowest_broken_layer) return "clinfo's output shows a fault in OpenCL";
  return fmt::format("clinfo lists {}, and cannot show whether {}", counted(doctor.devices.size(), "device"),
                     doctor.devices.size() == 1 ? "it works" : "they work");
}

Names doctor_coverage(const DoctorResults& doctor) {
  if (doctor.source != DoctorResults::Source::machine) return {};
  Names computed;
  Names only_listed;
  for (std::size_t i = 0; i < doctor.devices.size(); ++i) {
    const DoctorDevice& device = doctor.devices[i];
    (device.health == Health::works ? computed : only_listed)
        .push_back(fmt::format("OpenCL #{} ({})", i, device.is_emulator ? "emulator" : device.type));
  }
  for (const DoctorLayer& layer : doctor.layers) {
    if (layer.health != Health::works) continue;
    Names parts;
    for (const LayerPart& part : layer.parts) {
      if (part.health == Health::works) parts.push_back(part.name);
    }
    if (is_only_listed(layer)) {
      only_listed.emplace_back(name_of(layer.kind));
    } else if (layer.kind != Layer::icd_loader && !parts.empty()) {
      computed.push_back(fmt::format("{} ({})", name_of(layer.kind), joined(parts, ", ")));
    }
  }
  Names lines;
  if (!computed.empty())
    lines.push_back(fmt::format("A small test gave the right result on {}.", joined(computed, ", ")));
  if (!only_listed.empty())
    lines.push_back(fmt::format("Found, but no kernel was run on: {}.", joined(only_listed, ", ")));
  return lines;
}

void add_text(const DoctorResults& doctor, const TextStyle& style, Page& page) {
  for (const KnownCode& code : doctor.codes) add_explanation(code, page);
  add_devices(doctor, style, page);
  add_vulkan_text(doctor, style, page);
  add_layers(doctor, style, page);
  add_list("Certain", doctor.certain, page);
  add_list("Suspected, not proven", doctor.suspected, page);
  add_profiles(doctor, style, page);
  if (style.verbose || !doctor.lowest_broken_layer) {
    add_list(
        doctor.host ? "What will make results differ" : "What will make results differ, if the drivers' claims hold",
        doctor.differences, page);
  } else if (doctor.host) {
    page.end_line().paragraph("--verbose shows how each device computes in floating point.", 0, Tone::faint);
  }
}

}  // namespace whydiff
