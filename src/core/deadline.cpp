#include "core/deadline.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace whydiff {
namespace {

thread_local Deadline::Time earliest = Deadline::Time::max();

}  // namespace

Deadline::Deadline(Time time) : outer_(std::exchange(earliest, std::min(earliest, time))) {}

Deadline::~Deadline() { earliest = outer_; }

Deadline::Time Deadline::in(double seconds) {
  return Time::clock::now() + std::chrono::duration_cast<Time::duration>(std::chrono::duration<double>(seconds));
}

Deadline::Time Deadline::current() { return earliest; }

Overdue::Overdue(const std::string& who, const std::string& node, const std::string& model, double seconds)
    : message_(fmt::format("{} was still at node \"{}\" of {} after {:g} s. Raise --timeout or use smaller inputs; if "
                           "the node is a loop, check that these inputs let it end.",
                           who, node, model, seconds)) {}

}  // namespace whydiff
