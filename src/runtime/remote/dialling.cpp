#include "runtime/remote/dialling.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/deadline.h"
#include "platform/binary_file.h"
#include "platform/telemetry.h"
#include "protocol/relay.h"
#include "runtime/installation.h"
#include "runtime/locate.h"
#include "runtime/remote/via.h"
#include "runtime/secrets.h"

namespace whydiff {
namespace {

/// In the folder that a login starts in.
constexpr const char* kUsualFolder = "whydiff-workers";
/// A password may have to be typed.
constexpr double kLeastLoginSeconds = 60;
constexpr std::size_t kMostBannerBytes = 1 << 20;
constexpr std::size_t kLongestRelease = 64;
/// ssh's own, which says nothing of the command.
constexpr int kUnreachableStatus = 255;

std::string command_of(const Spec& spec) { return shown_via(spec.options.at("via")); }

/// First the place that the workers have here, for a device that shares this machine's files.
Names folders_to_try(const Spec& spec) {
  if (spec.options.contains("workers")) return {spec.options.at("workers")};
  const std::string own = worker_folder();
  return is_plain_word(own) ? Names{own, kUsualFolder} : Names{kUsualFolder};
}

std::string what_to_copy(const Spec& spec) {
  return fmt::format(
      "Copy the folder libexec/whydiff of whydiff {}, built for the device, to {} there. This machine's is {}, for "
      "{}.{}",
      WHYDIFF_VERSION,
      spec.options.contains("workers") ? spec.options.at("workers") : fmt::format("~/{}", kUsualFolder),
      worker_folder(), own_architecture(),
      spec.options.contains("workers") ? "" : " Name another place with workers=FOLDER.");
}

Launch launch_of(const Spec& spec, const std::string& folder) {
  const Names words = words_of_via(spec.options.at("via"), spec.text);
  const std::string& name = words[0];
  const std::string path = is_runnable(name) ? name : name + kProgramSuffix;
  Launch launch{.program = file_name_of(name) == name ? find_program(name) : path,
                .arguments = {words.begin() + 1, words.end()},
                .environment = {kNoTelemetry.begin(), kNoTelemetry.end()},
                .wiring = Wiring::link};
  if (!is_runnable(launch.program)) {
    throw LinkError(fmt::format("in \"{}\", there is no program {}. Install it, or give its path.", spec.text, name));
  }
  const bool has_drive = folder.find(':') == 1;
  launch.arguments.push_back(fmt::format("{}/{}-worker{}", folder, worker_name(spec), has_drive ? ".exe" : ""));
  launch.arguments.emplace_back(protocol::kRelayFlag);
  return launch;
}

/// Reads into `heard` up to the greeting's end, and gives the release that it names.
std::string read_greeting(Connection& connection, double seconds, std::string& heard) {
  const auto deadline = Deadline::in(seconds);
  std::size_t start = std::string::npos;
  // One byte at a time, so that nothing past it is taken.
  while (start == std::string::npos || !heard.ends_with('\n')) {
    if (heard.size() > kMostBannerBytes || std::chrono::steady_clock::now() > deadline)
      throw Connection::Broken{"printed on and on"};
    heard += connection.receive(1, seconds);
    if (heard.ends_with(protocol::kGreetingStart)) start = heard.size();
  }
  return heard.substr(start);
}

void check_greeting(const Spec& spec, const std::string& folder, const std::string& greeting) {
  const std::string release = greeting.substr(0, std::min(greeting.find(protocol::kGreetingEnd[0]), kLongestRelease));
  if (release != protocol::release()) {
    throw LinkError(fmt::format("the worker in {} on the device is of whydiff {}, and this is {}. {}", folder, release,
                                protocol::release(), what_to_copy(spec)));
  }
  if (!greeting.ends_with(protocol::kGreetingEnd)) {
    throw LinkError(fmt::format("`{}` gives the worker a terminal, which changes its bytes. Take out -t, or add -T.",
                                command_of(spec)));
  }
}

}  // namespace

std::string account_of(const Spec& spec, const Connection::Broken& broken, const Names& printed) {
  return fmt::format(
      "`{}` {}.{}", command_of(spec), broken.reason,
      printed.empty() ? "" : " It printed: " + as_sentence(without_secrets(printed.back(), secrets_in(spec))));
}

std::unique_ptr<Connection> dial(const Spec& spec, double timeout) {
  std::string account;
  std::optional<LinkError> mismatch;
  for (const std::string& folder : folders_to_try(spec)) {
    auto connection = std::make_unique<Connection>(launch_of(spec, folder));
    std::string heard;
    try {
      check_greeting(spec, folder, read_greeting(*connection, std::max(timeout, kLeastLoginSeconds), heard));
      return connection;
    } catch (const LinkError& error) {
      mismatch = error;
    } catch (const Connection::Broken& broken) {
      // An old `adb shell` has only one stream.
      Names printed = connection->complaints();
      if (printed.empty()) printed = split(heard.substr(heard.size() - std::min<std::size_t>(heard.size(), 200)), '\n');
      std::erase(printed, "");
      account = account_of(spec, broken, printed);
      // QEMU has ssh's status for a program that it cannot run, and names that.
      const bool names_worker = !printed.empty() && printed.back().find("-worker") != std::string::npos;
      if (broken.status.value_or(kUnreachableStatus) == kUnreachableStatus && !names_worker) {
        throw LinkError(fmt::format("cannot reach the device: {} Check that it can run a command there.", account));
      }
    }
  }
  if (mismatch) throw LinkError(*mismatch);
  throw LinkError(
      fmt::format("the device has no worker of this release that it can run: {} {}", account, what_to_copy(spec)));
}

}  // namespace whydiff
