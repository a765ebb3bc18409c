#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "replay/habits.h"

namespace whydiff {

/// Runs operators on exact with a side's own inputs, and judges the side's outputs by that.
class Replayer {
 public:
  struct Rules {
    /// What is stated of it.
    DeviceModel device;
    /// Unless the user gave the storage, a tensor whose values show a narrower one is judged by that.
    bool storage_given = false;
    /// A dump may drop axes of extent 1, and hold a fused group's result under its first node's name.
    bool is_dump = true;
    /// As the emulator does in a model of mixed types.
    bool keeps_wide_types = false;
    /// False if it was only inferred from the values.
    bool storage_known = true;
    /// The `accuracy_level` of products whose weights the model dequantizes. Nothing if the runtime does not say.
    std::optional<std::int64_t> default_level;
    /// False if all of its arithmetic is stated.
    bool may_have_habits = true;
  };

  /// The part of a mixed run that fell to another provider, which has its own arithmetic.
  struct Partition {
    std::string provider;
    /// The first output of each of its nodes.
    std::shared_ptr<const NameSet> nodes;
    DeviceModel device;
    Habits habits;
  };

  Replayer(Truth& truth, Recording recording, Rules rules, std::vector<Partition> others = {});
  /// The same device with other tensors.
  Replayer with(Recording recording) const;

  /// Fits the device's habits to all of the recorded tensors, and checks each that a node computes, in execution order.
  /// One that really holds the end of a fused group moves to that name. `known` are results of judge_quickly.
  std::vector<Check> check_all(std::map<std::string, Check> known = {});
  /// In plain arithmetic, several at a time. With a `stage`, it reports its progress.
  std::vector<Check> judge_quickly(const Names& tensors, std::string_view stage = {}) const;
  /// One more step, which may show a habit that no other has refuted.
  Check check(const std::string& tensor) const;
  Check judge(const std::string& tensor, const Habits& habits, Care care) const;

  /// The nodes since the nearest recorded tensors, on those. It refers to this object.
  Scenario scenario(const std::string& tensor) const;
  /// The same with the storage that the tensor's own values show.
  Scenario step(const std::string& tensor, const Habits& habits) const;
  Scenario step(const std::string& tensor) const;
  /// Adds to a tensor the error that the device introduced there. It refers to this object.
  std::function<Tensor(const Tensor&)> injector(const std::string& tensor, Spill& spill);
  /// The recorded tensors that these nodes start from.
  Names leaves_of(const NodeList& nodes) const;

  Truth& truth() const { return *truth_; }
  const Recording& recording() const { return recording_; }
  Tensor recorded(const std::string& tensor) const { return load(recording_, tensor); }
  const Rules& rules() const { return rules_; }
  const std::vector<Partition>& others() const { return others_; }
  /// Null if the device that was asked for ran any of them, or if that is unknown.
  const Partition* partition_of(const NodeList& nodes) const;
  /// What is stated of whatever ran them.
  DeviceModel stated(const NodeList& nodes) const;
  /// Without the habits that only some operators have.
  Arithmetic arithmetic() const;
  DType precision() const { return dtype_of(arithmetic().device.storage); }

 private:
  NodeList nodes_of(const std::string& tensor) const;
  bool has_misshapen_input(const NodeList& nodes) const;
  bool has_poisoned_input(const NodeList& nodes, bool masks_count) const;
  // Each is empty if there is no such reason.
  Fact why_unknowable(const std::string& tensor) const;
  Fact why_no_proof(const Expectation& expectation, const Assessment& assessment) const;
  Fact why_open(const Expectation& expectation) const;
  Check test(const std::string& tensor, const Habits& habits, Care care) const;
  /// The final check of a step, given its quick one in plain arithmetic.
  Check settle(Check plain, const Habits& habits) const;
  const Habits& habits_of(const NodeList& nodes) const;
  /// Fits the habits to the quick checks of one partition's steps, and makes those final.
  void settle_all(const Partition* partition, std::vector<Check>& checks, Habits& habits);
  /// Gives the name that it has then.
  std::optional<std::string> move_to_fused_end(const std::string& tensor);
  /// Calls task(i) for each of the tensors' steps, side by side where they are small enough.
  void for_each_step(const Names& tensors, std::string_view stage, const std::function<void(std::size_t)>& task) const;

  Truth* truth_;
  Recording recording_;
  Rules rules_;
  Habits habits_;
  std::vector<Partition> others_;
  Recording replayed_;
};

}  // namespace whydiff
