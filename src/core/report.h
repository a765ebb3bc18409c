#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/finding.h"
#include "core/role.h"
#include "core/statistics.h"

namespace whydiff {

// What only some commands report. Each has a header of its own in this folder.
struct AscendAdvice;
struct AscendMetrics;
struct Closeup;
struct DoctorResults;
struct FixResults;
struct KernelResults;
struct Reproducer;
struct SoakResults;

/// Where the work of a side really ran.
struct Placement {
  /// The device or provider that the SPEC names.
  std::string asked;
  /// The share of the nodes that it ran. Nothing if it ran some, and the runtime does not say how many.
  std::optional<double> share;
  /// The devices or providers that ran the rest, and the nodes that fell back to them, as far as known.
  Names others;
  Names fallen_nodes;
};

/// What one side really was. Empty fields are unknown or don't apply.
struct Identity {
  /// The SPEC or path that the user gave.
  std::string label;
  std::string runtime;
  std::string version;
  std::string library;
  std::string device;
  std::optional<DType> precision;
  /// By the SPEC.
  std::optional<DType> asked_precision;
  std::optional<Placement> placement;
};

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
  std::string problem;
  bool meets_requirement = false;
  /// The error that the target's operator introduced, in units of its rounding budget.
  std::optional<double> score;
  /// Measured only for `--csv`.
  std::shared_ptr<const AscendMetrics> ascend;
};

/// An operator that could not be judged, or only by another runtime.
struct UncheckedNode {
  std::string node;
  std::string op_type;
  std::string reason;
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
  Names notes;
  /// Set if the command could not do its job.
  std::string error;
  /// What follows the verdict, for a command that does not compare the tensors of two sides.
  std::string headline;
  std::shared_ptr<const Closeup> closeup;
  std::shared_ptr<const Reproducer> reproducer;
  std::shared_ptr<const FixResults> fix;
  std::shared_ptr<const AscendAdvice> ascend;
  std::shared_ptr<const SoakResults> soak;
  std::shared_ptr<const DoctorResults> doctor;
  std::shared_ptr<const KernelResults> kernel;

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
  Names notes;
};

}  // namespace whydiff
