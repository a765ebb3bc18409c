#include "platform/guard.h"

#include <algorithm>
#include <atomic>
#include <fstream>

#include "core/error.h"
#include "platform/folders.h"
#include "platform/machine/machine.h"
#include "platform/system.h"

namespace whydiff {
namespace fs = std::filesystem;
namespace {

/// Python's threads may each be in a command.
struct LiveGuards {
  /// A process that was forked is in none of its parent's commands.
  static LiveGuards& of_this_process() {
    static std::atomic<LiveGuards*> live = new LiveGuards;
    LiveGuards* known = live;
    if (known->process != process_id()) live.compare_exchange_strong(known, new LiveGuards);
    return *live;
  }

  const std::int64_t process = process_id();
  std::mutex mutex;
  std::vector<Guard*> guards;
};

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code absent;
  return fs::equivalent(a, b, absent);
}

bool is_at_or_below(const fs::path& path, const fs::path& top) {
  return std::ranges::mismatch(top, path).in1 == top.end();
}

/// Also after a tool has laid it out anew.
bool holds_older_report(const Output& output) {
  std::ifstream file{fs::path(output.path)};
  const auto comes_next = [&](char due) {
    char found = 0;
    return std::isspace(static_cast<unsigned char>(due)) != 0 || (file >> found && found == due);
  };
  return !output.opening.empty() && std::ranges::all_of(output.opening, comes_next);
}

/// An option that takes a path is easily mistaken for a switch, and then takes the model or the tensor after it.
bool is_named_as_data(const fs::path& path) {
  const std::string extension = lower_case(path.extension().string());
  const Names kExtensions{".npy", ".npz", ".bin", ".raw", ".pb", ".tensorproto", ".safetensors", ".onnx", ".xml"};
  return std::ranges::count(kExtensions, extension) > 0 || extension.ends_with("data") ||
         path.filename() == "whydiff-dump.json";
}

Error refusal(const Output& output, std::string_view victim) {
  return Error("{} would write {} onto {}. Choose another path.", output.flag, output.path, victim);
}

Error refusal_of_read_file(const Output& output) { return refusal(output, "a file that this command reads"); }

Error collision(const Output& output, const Output& other) {
  return refusal(output, fmt::format("what {} writes", other.flag));
}

}  // namespace

bool is_standard_stream(const std::string& path) { return path == "/dev/stdout" || path == "/dev/stderr"; }

Guard::Guard(const std::vector<Output>& outputs, const Names& inputs) {
  for (const Output& output : outputs) {
    if (!output.path.empty()) claim(output, inputs);
  }
  for (Claim& claim : claims_) watch(claim);
  LiveGuards& live = LiveGuards::of_this_process();
  const std::lock_guard lock(live.mutex);
  live.guards.push_back(this);
}

Guard::~Guard() {
  LiveGuards& live = LiveGuards::of_this_process();
  const std::lock_guard lock(live.mutex);
  std::erase(live.guards, this);
}

void Guard::claim(const Output& output, const Names& inputs) {
  std::error_code absent;
  const fs::file_status status = fs::status(output.path, absent);
  // A report is written into a pipe or device, which replaces nothing.
  if ((is_pipe_or_device(output.path) || is_standard_stream(output.path)) && !output.opening.empty()) return;
  if (!output.is_folder && fs::exists(status) && !fs::is_regular_file(status)) {
    throw refusal(output, "a folder or a device");
  }
  const fs::path place = resolved_path(output.path);
  const auto leads_here = [&](const std::string& path) {
    return !path.empty() && (is_same_file(path, place) || resolved_path(path) == place);
  };
  // A folder is only ever filled if it is empty.
  if (!output.is_folder && std::ranges::any_of(inputs, leads_here)) throw refusal_of_read_file(output);
  if (fs::exists(status) && !output.opening.empty() && is_named_as_data(place)) {
    throw refusal(output, "a model or a file of tensors");
  }
  if (fs::is_regular_file(status) &&
      (leads_here(file_behind(StandardStream::output)) || leads_here(file_behind(StandardStream::error)))) {
    throw refusal(output, "the file that this command prints to");
  }
  for (const Claim& other : claims_) {
    if (leads_here(other.place.string()) || (!output.is_folder && is_at_or_below(other.place, place)) ||
        (!other.output.is_folder && is_at_or_below(place, other.place))) {
      throw collision(output, other.output);
    }
  }
  claims_.push_back({output, place, fs::exists(status)});
}

void Guard::watch(Claim& claim) {
  if (!claim.existed || claim.output.is_folder || holds_older_report(claim.output)) return;
  std::error_code error;
  claim.watch = openings_.add(claim.place, error);
  if (claim.watch) return;
  throw Error(
      "cannot tell whether this command reads {}, which {} would replace: {}. Remove it, or choose another path.",
      claim.output.path, claim.output.flag, kOnWindows ? "Windows does not report that" : error.message());
}

void Guard::take_events() {
  for (const int opened : openings_.take_opened()) {
    for (Claim& claim : claims_) claim.is_read = claim.is_read || claim.watch == opened;
  }
}

bool Guard::is_breached() {
  const std::lock_guard lock(mutex_);
  take_events();
  return std::ranges::any_of(claims_, &Claim::is_read);
}

void Guard::check() {
  if (is_breached()) throw refusal_of_read_file(std::ranges::find_if(claims_, &Claim::is_read)->output);
}

bool Guard::is_expendable(const std::string& path) const {
  std::error_code absent;
  return fs::file_size(path, absent) == 0 ||
         std::ranges::none_of(claims_, [&](const Claim& claim) { return claim.output.path == path && claim.watch; });
}

void count_as_read(const std::string& path) {
  LiveGuards& live = LiveGuards::of_this_process();
  const std::lock_guard list_lock(live.mutex);
  for (Guard* guard : live.guards) {
    const std::lock_guard lock(guard->mutex_);
    for (Guard::Claim& claim : guard->claims_) {
      claim.is_read = claim.is_read || (claim.watch && is_same_file(path, claim.place));
    }
  }
}

void require_replaceable(const fs::path& destination) {
  LiveGuards& live = LiveGuards::of_this_process();
  const std::lock_guard list_lock(live.mutex);
  for (Guard* guard : live.guards) {
    const std::lock_guard lock(guard->mutex_);
    guard->take_events();
    const auto claim = std::ranges::find(guard->claims_, destination, &Guard::Claim::place);
    if (claim == guard->claims_.end()) continue;
    // Quick work may end before the breach cancels it. Only a report, which then holds the error, is still written.
    const auto read = std::ranges::find_if(guard->claims_, &Guard::Claim::is_read);
    if (read != guard->claims_.end() && claim->output.opening.empty()) throw refusal_of_read_file(read->output);
    if (claim->output.is_folder) continue;
    if (claim->is_read) throw refusal_of_read_file(claim->output);
    // The names of a folder's files are known only once they are there.
    for (const Guard::Claim& other : guard->claims_) {
      if (other.output.is_folder && is_at_or_below(claim->place, other.place) && fs::exists(claim->place)) {
        throw collision(claim->output, other.output);
      }
    }
  }
}

}  // namespace whydiff
