#pragma once

#include <optional>
#include <span>

#include "commands/kernel/device.h"
#include "commands/kernel/frames.h"
#include "commands/kernel/signature.h"

namespace whydiff::kernel {

/// A source did not compile.
class BuildError : public Error {
 public:
  BuildError(const std::string& message, Names compiler_log) : Error("{}", message), log(std::move(compiler_log)) {}

  Names log;
};

/// A kernel, compiled for a device and ready to launch. A dead worker is a WorkerFailure, and a refusal an Error.
class Build {
 public:
  Build(Device& device, const KernelCase& kernel_case, const Program& program, const Names& options,
        const SourceEdits& edits);

  const Signature& signature() const { return signature_; }
  const Layout& layout() const { return layout_; }
  /// The case's own arguments, in the types that the kernel takes.
  const Sample& start() const { return start_; }
  /// The work-group size, if neither the case nor the kernel nor the driver chose it.
  const Shape& chosen_group() const { return chosen_group_; }
  /// The type of its first float result, else of its first float argument.
  std::optional<DType> precision() const;
  /// Of that type, else of float.
  const FloatFormat& format() const { return format_of(precision().value_or(DType::f32)); }
  std::int64_t work_items() const { return element_count(program_.global); }
  /// Of one launch, at the fastest so far.
  double seconds() const { return seconds_; }

  /// One step from each sample.
  Frames step(std::span<const Sample> samples);
  /// Iterates up to the last of `steps`, which ascend, and keeps the results of each of them.
  Frames run(const Sample& from, const std::vector<std::int64_t>& steps);
  /// The name of a buffer past whose end the last run wrote, if any.
  const std::string& overrun() const { return overrun_; }

 private:
  void bind(const OpenclProgram& built, const SourceWords& words);
  Tensor content(const Sample& sample, std::size_t argument) const;
  Frames launch(std::span<const Sample> samples, const std::vector<std::int64_t>& recorded, bool iterates);

  Device& device_;
  const Program& program_;
  Signature signature_;
  Layout layout_;
  Sample start_;
  /// The scalars that this side has its own value for, whatever a sample says.
  std::vector<bool> is_own_;
  Shape chosen_group_;
  std::string binding_;
  std::string overrun_;
  double seconds_ = HUGE_VAL;
};

}  // namespace whydiff::kernel
