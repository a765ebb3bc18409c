#pragma once

#include "device/device_model.h"
#include "runtime/spec.h"
#include "runtime/spec_syntax.h"

namespace whydiff {

/// `like`, and the fields of a DeviceModel.
const Names& emulator_keys();

/// Reads the report that `like` names. The result's device and options hold the whole description, without `like`.
Spec emulator_spec(const SpecParts& parts);
DeviceModel emulated_device(const Spec& emulator);
/// A SPEC for this device that needs no file.
std::string spec_for(const DeviceModel& device);

/// The arithmetic of a JSON report's target, or only its precision if the report has no more.
DeviceModel device_in_report(const std::string& path);

}  // namespace whydiff
