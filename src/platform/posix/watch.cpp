#include "platform/watch.h"

#include <sys/inotify.h>
#include <unistd.h>

#include "platform/system.h"

namespace whydiff {

OpeningWatch::~OpeningWatch() {
  if (events_ >= 0) close(events_);
}

std::optional<int> OpeningWatch::add(const std::filesystem::path& file, std::error_code& error) {
  if (events_ < 0) events_ = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  const int number = events_ < 0 ? -1 : inotify_add_watch(events_, file.c_str(), IN_OPEN);
  if (number >= 0) return number;
  error = last_error();
  return std::nullopt;
}

std::vector<int> OpeningWatch::take_opened() const {
  std::vector<int> opened;
  // An event about a file, unlike one about a folder, carries no name.
  for (inotify_event event{}; events_ >= 0 && read(events_, &event, sizeof event) > 0;) {
    if ((event.mask & IN_OPEN) != 0) opened.push_back(event.wd);
  }
  return opened;
}

}  // namespace whydiff
