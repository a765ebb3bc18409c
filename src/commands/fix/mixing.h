#pragma once

#include <map>
#include <set>

#include "findings/fix_results.h"
#include "ir/revision.h"
#include "trace/truth.h"

namespace whydiff {

using NodeSet = std::set<std::size_t>;

/// As ONNX Runtime's converter does, this keeps a mask finite and an epsilon above zero, even on a device that flushes.
/// Tiny weights beside larger ones are left to be rounded. A constant that fits is given back itself.
Tensor moved_into_range(const Tensor& constant, const DeviceModel& device);

/// Makes mixed-precision versions of a model, with the same inputs and outputs.
class Mixer {
 public:
  /// The truth gives each tensor's type, and must outlive it.
  Mixer(const Truth& truth, const DeviceModel& device);

  const DeviceModel& device() const { return device_; }
  /// What the device stores: f16 or bf16. Comments say f16 for both.
  DType narrow() const { return dtype_of(device_.storage); }

  /// The nodes that can run in f16 or in f32, in execution order.
  NodeList choices() const;
  /// The float nodes that stay as they are, and why.
  const std::map<std::size_t, KeptNode>& unconverted() const { return unconverted_; }
  void leave_unconverted(std::size_t position, Obstacle obstacle);

  /// With `kept` in f32 and the other choices in f16.
  Revision mixed(const NodeSet& kept, std::vector<ClampedConstant>* clamped = nullptr) const;

  /// The tensor that this one only copies, or itself.
  const std::string& source_of(const std::string& tensor) const;
  /// Whether it is f32 or f16, and so can be either.
  bool is_adjustable(const std::string& tensor) const;
  /// Whether the node hands over constants, copies or converts: it is made again for the types that its readers need.
  bool is_supplier(std::size_t position) const;
  /// Null unless it is an adjustable constant.
  const Tensor* constant(const std::string& tensor) const;

 private:
  class Builder;
  enum class Kind : std::uint8_t { unchanged, choice, constant, copy, conversion, dead };

  Kind kind_of(std::size_t position);
  std::optional<Obstacle> obstacle_to(const Node& node) const;

  const Truth& truth_;
  DeviceModel device_;
  std::vector<Kind> kinds_;
  std::map<std::size_t, KeptNode> unconverted_;
  std::map<std::string, DType> declared_;
  std::map<std::string, std::string> sources_;
  TensorMap constants_;
  /// Converted once, since every trial needs them.
  mutable std::map<std::string, std::pair<Tensor, std::optional<ClampedConstant>>> narrowed_;
};

}  // namespace whydiff
