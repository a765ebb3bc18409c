#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "render/wording/doctor/failures.h"
#include "render/wording/doctor/float_traits.h"
#include "render/wording/doctor/words.h"

namespace whydiff::doctor_facts {
namespace {

/// "#0, #2, the host".
std::string text_of(const Processors& processors) {
  Names labels;
  for (const std::int64_t entry : processors.devices) labels.push_back(fmt::format("#{}", entry));
  if (processors.host) labels.emplace_back("the host");
  return listed(labels);
}

}  // namespace

void word(const DuplicateDevice& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("Devices {} are {}one {}, {}, which {}.", text_of({fact.entries}),
                                fact.is_certain ? "" : "probably ", fact.type.empty() ? "processor" : fact.type,
                                fact.name, fact.is_one_driver ? "the same driver lists again" : "several drivers list");
  wording.details.push_back(fmt::format(
      "Listed by: {}. These are not separate cores or cards, and no proof of a fault.", listed(fact.listed_by)));
  add_layer(Layer::opencl, wording);
  wording.evidence.push_back({"device", fact.name});
  wording.evidence.push_back({"devices", fact.entries});
  wording.evidence.push_back({"listed_by", fact.listed_by});
  wording.evidence.push_back({"certain", fact.is_certain});
  if (!fact.libraries.empty()) wording.evidence.push_back({"libraries", fact.libraries});
  wording.advice =
      !fact.is_one_driver  ? "Choose the device by its platform, and don't share work between these entries."
      : fact.knows_drivers ? fmt::format("Keep one of {}, and remove the rest.", listed(fact.listed_by))
                           : "Remove the extra registration: an .icd file in /etc/OpenCL/vendors, a value under "
                             "HKLM\\SOFTWARE\\Khronos\\OpenCL\\Vendors on Windows, or an entry of OCL_ICD_FILENAMES.";
}

void word(const EmulatedDevice& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("Device #{}, {}, is an emulator: software on the CPU, not hardware in the machine.",
                                fact.entry, fact.name);
  add_layer(Layer::opencl, wording);
  wording.evidence.push_back({"device", fact.name});
  wording.evidence.push_back({"devices", Shape{fact.entry}});
  wording.evidence.push_back({"platform", fact.platform});
  if (!fact.library.empty()) wording.evidence.push_back({"library", fact.library});
  wording.advice = "Choose devices by name, so that no program takes this one by accident.";
}

void word(const BinariesOnly& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      fmt::format("Device #{} accepts only precompiled kernels, as an embedded device may, so no kernel was run on it.",
                  fact.entry);
}

void word(const LateMeasurement& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("Device #{} was not measured: it {}. Raise --timeout.", fact.entry, fact.message);
}

void word(const UnequalTrait& fact, const Finding& /*finding*/, Wording& wording) {
  const char* sentence = std::ranges::find(kTraitWords, fact.trait, &TraitWords::trait)->difference;
  wording.summary = fmt::format(fmt::runtime(sentence), text_of(fact.with), text_of(fact.without));
}

void word(const UnequalFunctions& fact, const Finding& /*finding*/, Wording& wording) {
  Names shares;
  for (std::size_t i = 0; i < fact.functions.size(); ++i) {
    shares.push_back(fmt::format("{} {:.0f}%", fact.functions[i], std::ceil(100 * fact.shares[i])));
  }
  wording.summary = fmt::format("Math functions differ in their last bits, for this share of the inputs tried: {}.",
                                joined(shares, ", "));
}

void word(const InaccurateFunctions& fact, const Finding& /*finding*/, Wording& wording) {
  const char* sentence = fact.native ? "Native {} is far less accurate on {}, and -cl-fast-relaxed-math may use it."
                                     : "The error of {} exceeds OpenCL's limit on {}.";
  wording.summary = fmt::format(fmt::runtime(sentence), listed(fact.functions), text_of(fact.where));
}

void word(const HostMayFuse& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      "A compiler that targets this processor may fuse a * b + c in your host code too. -ffp-contract=off stops that.";
}

}  // namespace whydiff::doctor_facts
