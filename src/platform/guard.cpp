#include "platform/guard.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "core/error.h"

namespace whydiff {
namespace fs = std::filesystem;
namespace {

/// Linux's own limit.
constexpr int kMostLinks = 40;

Guard* active = nullptr;

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code absent;
  return fs::equivalent(a, b, absent);
}

bool is_at_or_below(const fs::path& path, const fs::path& top) {
  return std::ranges::mismatch(top, path).in1 == top.end();
}

/// Also after a tool has laid it out anew.
bool holds_older_report(const Output& output) {
  std::ifstream file(output.path);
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

fs::path resolved_path(const std::string& path) {
  fs::path place = fs::absolute(path);
  std::error_code unreadable;
  for (int links = 0; links < kMostLinks && fs::is_symlink(place, unreadable); ++links) {
    place = place.parent_path() / fs::read_symlink(place);
  }
  const fs::path canonical = fs::weakly_canonical(place, unreadable);
  if (!unreadable) place = canonical;
  return place.has_filename() ? place : place.parent_path();
}

Guard::Guard(const std::vector<Output>& outputs, const Names& inputs) {
  for (const Output& output : outputs) {
    if (!output.path.empty()) claim(output, inputs);
  }
  for (Claim& claim : claims_) watch(claim);
  active = this;
}

Guard::~Guard() {
  active = nullptr;
  if (events_ >= 0) close(events_);
}

void Guard::claim(const Output& output, const Names& inputs) {
  std::error_code absent;
  const fs::file_status status = fs::status(output.path, absent);
  // A report is written into a pipe or device, which replaces nothing.
  if ((fs::is_other(status) || is_standard_stream(output.path)) && !output.opening.empty()) return;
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
  if (fs::is_regular_file(status) && (leads_here("/dev/stdout") || leads_here("/dev/stderr"))) {
    throw refusal(output, "the file that this command prints to");
  }
  for (const Claim& other : claims_) {
    if (leads_here(other.place) || (!output.is_folder && is_at_or_below(other.place, place)) ||
        (!other.output.is_folder && is_at_or_below(place, other.place))) {
      throw collision(output, other.output);
    }
  }
  claims_.push_back({output, place, fs::exists(status)});
}

void Guard::watch(Claim& claim) {
  if (!claim.existed || claim.output.is_folder || holds_older_report(claim.output)) return;
  if (events_ < 0) events_ = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  if (events_ >= 0) claim.watch = inotify_add_watch(events_, claim.place.c_str(), IN_OPEN);
  if (claim.watch >= 0) return;
  throw Error(
      "cannot tell whether this command reads {}, which {} would replace: {}. Remove it, or choose another path.",
      claim.output.path, claim.output.flag, std::strerror(errno));
}

void Guard::take_events() {
  // An event about a file, unlike one about a folder, carries no name.
  for (inotify_event event{}; events_ >= 0 && read(events_, &event, sizeof event) > 0;) {
    for (Claim& claim : claims_) claim.is_read = claim.is_read || (event.wd == claim.watch && (event.mask & IN_OPEN));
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
  return fs::file_size(path, absent) == 0 || std::ranges::none_of(claims_, [&](const Claim& claim) {
           return claim.output.path == path && claim.watch >= 0;
         });
}

void count_as_read(const std::string& path) {
  if (active == nullptr || active->events_ < 0) return;
  const std::lock_guard lock(active->mutex_);
  for (Guard::Claim& claim : active->claims_) {
    claim.is_read = claim.is_read || (claim.watch >= 0 && is_same_file(path, claim.place));
  }
}

void require_replaceable(const std::string& destination) {
  if (active == nullptr) return;
  const std::lock_guard lock(active->mutex_);
  active->take_events();
  const auto claim = std::ranges::find(active->claims_, fs::path(destination), &Guard::Claim::place);
  if (claim == active->claims_.end() || claim->output.is_folder) return;
  if (claim->is_read) throw refusal_of_read_file(claim->output);
  // The names of a folder's files are known only once they are there.
  for (const Guard::Claim& other : active->claims_) {
    if (other.output.is_folder && is_at_or_below(claim->place, other.place) && fs::exists(claim->place)) {
      throw collision(claim->output, other.output);
    }
  }
}

}  // namespace whydiff
