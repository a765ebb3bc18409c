#include "metrics/output.h"

#include "metrics/alike.h"
#include "metrics/masks.h"

namespace whydiff {

std::optional<Metrics> measure_output(const Tensor& reference, const Tensor& target) {
  std::optional<Metrics> whole = measure_alike(reference, target);
  if (!whole || !changes_masks(*whole)) return whole;
  return measure_without_masks(*reader_of(reference), *reader_of(target), *whole);
}

}  // namespace whydiff
