#pragma once

#include "commands/fix/mixing.h"
#include "findings/facts/fix.h"

namespace whydiff {

/// Activations commonly double from one input to another, and so their squares grow four times. This is twice that.
constexpr double kRangeHeadroom = 8;

/// Which true values f16 cannot hold, or holds with too little room for other inputs, over all the samples.
class Ranges {
 public:
  /// Any sample's truth will do. It must outlive this.
  Ranges(const Mixer& mixer, const Truth& truth);

  void add_sample(const Truth& truth, double timeout);
  /// If the node makes or reads such values, or has them in an accumulator.
  std::optional<KeptNode> trouble_at(std::size_t position) const;
  /// If the node's trouble is all the same for every input, as a mask's or an epsilon's is, a constant that causes it.
  std::optional<std::string> constant_behind(std::size_t position) const;
  /// Hooks for the original model that give these nodes f16's range, but leave them their digits.
  exact::Hooks limiting(const NodeSet& nodes) const;
  /// The largest tensor that lacks room and must be f16 all the same.
  std::optional<fix_facts::LittleHeadroom> without_room() const;

 private:
  /// From the least to the most pressing.
  enum class Trouble : std::uint8_t { none, headroom, underflow, overflow };
  struct Strain {
    double peak = 0;
    Trouble trouble = Trouble::none;
    /// Whether other inputs could make the trouble worse.
    bool varies = false;
    std::string constant;
  };
  /// A constant far below zero, or a tensor that is large only where it holds that constant.
  struct Mask {
    std::string constant;
    double size = 0;
  };
  using Masks = std::map<std::string, Mask>;

  void add(const std::string& name, const Tensor& tensor, const Mask& inherited, Masks& masks);
  void add_sums(const Truth& truth, double timeout);
  bool lacks_room(double size) const;
  bool is_constant(const std::string& name) const;
  const Strain& strain_on(const std::string& name) const;

  const Mixer& mixer_;
  const Truth& truth_;
  std::map<std::string, Strain> strains_;
  /// By node, for the sums that the device's accumulator has too little room for.
  std::map<std::size_t, Strain> sums_;
  Masks weight_masks_;
  NodeSet angle_nodes_;
};

}  // namespace whydiff
