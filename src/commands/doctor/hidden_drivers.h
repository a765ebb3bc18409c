#pragma once

#include "commands/doctor/probe.h"
#include "findings/facts/loaders.h"

namespace whydiff {

/// Finds why the loader does not list a driver that has a device, and tries remedies until it does.
doctor_facts::HiddenDriver explain_hidden_driver(const DriverProbe& probe, const OpenclLoader& loader,
                                                 const OpenclRegistry& registry, double timeout);

}  // namespace whydiff
