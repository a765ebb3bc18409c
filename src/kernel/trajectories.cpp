#include "kernel/trajectories.h"

#include "core/error.h"

namespace whydiff {

Report compare_trajectories(const CompareRequest&, int, const Options&) {
  throw Error("--time-axis is not implemented.");
}

}  // namespace whydiff
