#pragma once

#include <cstddef>
#include <cstdint>

namespace whydiff {

/// Seconds for each step. The slowest is a first build with a cold kernel cache, which takes a few on an idle machine.
constexpr double kProbeTimeout = 30;

/// Several work-groups on every device, so that a driver that runs only the first is caught.
constexpr std::int64_t kVectorLength = 16384;

/// Arguments for each function of the profile. More raise the worst error only in its second digit.
constexpr std::int64_t kProfileSamples = 16384;

/// A native function is worth a warning when it is this many times worse than OpenCL allows the ordinary one to be.
constexpr double kLooseNativeFactor = 4;

/// clinfo prints about 15 kB for a device, so anything longer is some other file.
constexpr std::int64_t kMaxClinfoBytes = std::int64_t{4} << 20;

/// No machine has more, and comparing them takes quadratic time.
constexpr std::size_t kMaxPastedDevices = 1024;

/// How much of a driver's or compiler's output a finding quotes.
constexpr std::size_t kQuotedLines = 3;
constexpr std::size_t kQuotedLineBytes = 300;

}  // namespace whydiff
