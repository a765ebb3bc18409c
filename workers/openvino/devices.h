#pragma once

#include <string>

#include "protocol/protocol.h"

/// OpenVINO's device names, of which AUTO, HETERO and MULTI stand for a list of others.
namespace whydiff::worker {

/// "GPU" for "GPU.1", and "AUTO" for "AUTO:GPU,CPU".
std::string family_of(const std::string& device);

/// As Runtime::placement gives it, without the precision. `used` is the compiled model's EXECUTION_DEVICES.
protocol::Settings placement_on(const std::string& device, const protocol::Settings& properties,
                                const std::string& used);

/// The coarsest that any device computes in, from the DEVICE_PROPERTIES of a model that was compiled for a list.
std::string coarsest_precision(const std::string& device_properties);

}  // namespace whydiff::worker
