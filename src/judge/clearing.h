#pragma once

#include <functional>
#include <memory>

#include "causes/replayed_side.h"

namespace whydiff {

/// Judges each window of a live side as soon as it is exposed, and lets go of the tensors that are plainly right, with
/// their true values. So a healthy run holds little more than a window. Their entries stay, and the first that is
/// opened after all has them made again.
class Clearing {
 public:
  /// `expose_again` records the tensors of the side's first so many windows.
  Clearing(Truth& truth, Side& side, const Options& options, Spill& spill,
           std::function<Recording(std::size_t windows)> expose_again);

  /// For each window in turn. It does nothing once a window has left a doubt.
  void clear(const NodeList& window);

 private:
  class Remade;

  /// False if any of its steps is not healthy.
  bool judge(const NodeList& window);
  bool may_let_go(const std::string& tensor, std::size_t last_node) const;
  void let_go(const Names& tensors);

  Truth& truth_;
  Side& side_;
  const Options& options_;
  std::shared_ptr<std::size_t> windows_cleared_ = std::make_shared<std::size_t>();
  std::shared_ptr<Remade> true_values_;
  std::shared_ptr<Remade> own_values_;
  std::optional<Replayer::Rules> rules_;
  bool is_in_doubt_;
  /// Those that later nodes have yet to read.
  Names waiting_;
  /// Those of the steps that the fit of the arithmetic may replay.
  NameSet needed_;
};

}  // namespace whydiff
