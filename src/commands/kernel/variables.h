#pragma once

#include "commands/kernel/growth.h"
#include "findings/kernel_results.h"

/// The single variables of saved trajectories, which an item's size can hide or inflate.
namespace whydiff::kernel {

/// Tells quantities from noise around zero, and judges the small ones at their own scale.
class Variables {
 public:
  /// The tensors are told to ignore the variables that hold only noise.
  explicit Variables(std::vector<Histories>& tensors);

  /// How many of those differ.
  std::int64_t noise_count() const { return noise_count_; }

  /// `rows` has the verdicts on all the tensors' items at their own sizes, and `crowd` holds those items.
  void judge_small_ones(Crowd crowd, std::vector<KernelItem>& rows) const;

 private:
  /// A quantity that is far smaller than its item.
  struct Small {
    const Histories* tensor = nullptr;
    std::size_t item = 0;
    std::size_t element = 0;
    /// Its item's position among those of all tensors.
    std::size_t row = 0;
    double size = 0;
    /// The least difference that means anything.
    double resolution = 0;
    /// Whether it may still be what is left when larger terms cancel.
    bool may_be_residue = false;

    History history() const { return tensor->history_of(item, element, size, resolution); }
  };

  /// Whether a far larger variable begins to differ in those frames, whose rounding one of this size may inherit.
  bool may_inherit(double size, std::size_t first, std::size_t end) const;
  bool is_proven(const Series& series, double size, double floor) const;
  bool is_residue(const Series& series) const;
  void add_small(Small small, const Series& series, bool proven);
  void sort_out(Histories& tensor, std::size_t first_row);
  static void revise(const Small& small, const Crowd& crowd, KernelItem& row);

  /// For each frame, the size of the largest variable that begins to differ in it.
  Row onsets_;
  double largest_ = 0;
  std::int64_t noise_count_ = 0;
  std::vector<Small> small_;
};

}  // namespace whydiff::kernel
