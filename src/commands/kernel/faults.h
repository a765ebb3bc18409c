#pragma once

#include <algorithm>
#include <vector>

#include "commands/kernel/frames.h"

namespace whydiff::kernel {

/// One element of one step that shows a fault.
struct Witness {
  std::size_t element = 0;
  std::int64_t step = 1;
  double expected = 0;
  double got = 0;
  /// Larger is more telling.
  double weight = 0;
  /// Whether the state was scrambled or thinned, and so is far from the run's.
  bool is_from_control = false;
};

/// Where one check failed.
class Faults {
 public:
  void add(const Layout& layout, const Witness& witness) {
    constexpr std::size_t kExamples = 3;
    owners_.resize(layout.owners());
    owners_[layout.owner_of(witness.element)] = true;
    const auto same = std::ranges::find(examples_, witness.element, &Witness::element);
    if (same == examples_.end()) {
      examples_.push_back(witness);
    } else if (witness.weight > same->weight) {
      *same = witness;
    }
    std::ranges::stable_sort(examples_, std::greater(), &Witness::weight);
    if (examples_.size() > kExamples) examples_.pop_back();
  }

  bool any() const { return !examples_.empty(); }
  bool has(std::size_t owner) const { return any() && owners_[owner]; }
  /// The most telling first.
  const std::vector<Witness>& examples() const { return examples_; }

 private:
  std::vector<bool> owners_;
  std::vector<Witness> examples_;
};

}  // namespace whydiff::kernel
