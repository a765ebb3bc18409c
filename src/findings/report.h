#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/fact.h"
#include "core/role.h"
#include "core/statistics.h"
#include "findings/finding.h"
#include "runtime/identity.h"

namespace whydiff {

// What only some commands report. Each has a header of its own in this folder.
struct AscendAdvice;
struct AscendMetrics;
struct Closeup;
struct DoctorResults;
struct FixResults;
struct GenerationResults;
struct Invocation;
struct KernelResults;
struct Reproducer;
struct SoakResults;

/// One tensor that both sides have.
struct TensorRow {
  std::int64_t index = 0;
  std::string name;
  /// The node that computes it, if there is a model.
  std::string node;
  std::string op_type;
  Role role = Role::intermediate;
  Shape shape;
  /// Nothing if the two could not be compared, and then `problem` says why.
  std::optional<Metrics> metrics;
  Fact problem;
  bool meets_requirement = false;
  /// The error that the target's operator introduced, in units of its rounding budget.
  std::optional<double> score;
  /// Measured only for `--csv`.
  std::shared_ptr<const AscendMetrics> ascend;
  /// Whether it decides the verdict though it is no output of the model.
  bool is_inner = false;
};

/// An operator that could not be judged, or only by another runtime.
struct UncheckedNode {
  std::string node;
  std::string op_type;
  Fact reason;
};

struct SampleResult {
  std::string name;
  bool fails = false;
  double relative_l2 = 0;
};

/// Everything that a command found. Every rendering is made from this alone.
struct Report {
  std::string command;
  std::string model;
  Identity reference;
  Identity target;
  /// Failing ones first, in execution order.
  std::vector<Finding> findings;
  std::vector<TensorRow> tensors;
  Names unpaired_reference;
  Names unpaired_target;
  /// How many operators were replayed and found within rounding, if there is a model.
  std::optional<std::int64_t> healthy_operators;
  std::vector<UncheckedNode> unchecked;
  /// Operators that exact lacks, for which ONNX Runtime stood in.
  std::vector<UncheckedNode> weakly_checked;
  /// The twin that the target ran in place of the model, if any.
  std::string target_model;
  /// If there were several; the report is about `diagnosed_sample`.
  std::vector<SampleResult> samples;
  std::string diagnosed_sample;
  /// What was assumed or inferred.
  Facts notes;
  /// Set if the command could not do its job.
  std::string error;
  std::shared_ptr<const Invocation> invocation;
  std::shared_ptr<const Closeup> closeup;
  std::shared_ptr<const Reproducer> reproducer;
  std::shared_ptr<const FixResults> fix;
  std::shared_ptr<const AscendAdvice> ascend;
  std::shared_ptr<const SoakResults> soak;
  std::shared_ptr<const DoctorResults> doctor;
  std::shared_ptr<const KernelResults> kernel;
  std::shared_ptr<const GenerationResults> generation;

  /// As `decide` left it. A report with no finding is never a pass.
  Verdict verdict() const;
};

/// What `dump` wrote, or what `inspect` found.
struct Listing {
  struct Item {
    std::int64_t index = 0;
    std::string name;
    Role role = Role::unknown;
    std::string dtype;
    std::string shape;
    std::string node;
  };

  std::string command;
  std::string path;
  std::optional<Identity> producer;
  std::vector<Item> tensors;
  Facts notes;
};

}  // namespace whydiff
