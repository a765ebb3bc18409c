#pragma once

#include <array>
#include <utility>

namespace whydiff {

/// The environment variables that keep the runtimes from reporting to their makers. OpenVINO's is for its Python tools,
/// which a runner may import.
constexpr std::array<std::pair<const char*, const char*>, 2> kNoTelemetry{
    {{"ORT_DISABLE_TELEMETRY", "1"}, {"OPENVINO_TELEMETRY_OPTOUT", "1"}}};

}  // namespace whydiff
