#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "findings/finding.h"
#include "ir/graph.h"
#include "runtime/identity.h"

namespace whydiff {

class StagedOutput;

/// What a runtime's maintainers need to know of a reproducer.
struct BugReport {
  /// What the nodes read.
  struct Operand {
    std::string name;
    bool is_constant = false;
    DType dtype = DType::f32;
    Shape shape;
  };

  struct WrongOutput {
    std::string name;
    DType dtype = DType::f32;
    Shape expected_shape;
    Shape shape;
    /// Nothing if the shapes differ.
    std::optional<Metrics> metrics;
    /// Whether ONNX Runtime stood in for exact.
    bool has_borrowed_truth = false;
    /// Whether legal errors make it miss the requirement.
    bool is_only_inaccurate = false;
  };

  /// Of a side that is no dump.
  struct Setup {
    bool is_emulated = false;
    /// KEY=VALUE, without paths, and with the name of a variable in place of each secret.
    Names settings;
    bool has_secrets = false;
    std::string host;
  };

  /// In the whole model.
  Finding finding;
  /// In the reproducer. With other values, a fault that gave NaN may give wrong numbers.
  Cause cause = Cause::wrong_operator;
  std::vector<Operand> operands;
  std::vector<Node> nodes;
  Opsets opsets;
  /// Nothing if the worker died or stalled.
  std::optional<WrongOutput> output;
  double timeout = 0;
  Identity side;
  std::optional<Setup> setup;
  /// What the script runs: a file, a node of ggml's that it builds, or its own calls of PyTorch.
  enum class Form : std::uint8_t { model, ggml, pytorch };
  Form form = Form::model;
};

/// What `--repro` wrote.
struct Reproducer {
  /// What came of running reproduce.py.
  struct ScriptRun {
    enum class Outcome : std::uint8_t { no_python, could_not_run, shows_nothing, fails, remote };

    Outcome outcome = Outcome::no_python;
    /// The error's message, or the last line that the script printed.
    std::string last_words;
  };

  std::string path;
  std::int64_t bytes = 0;
  /// Whether the written model was run on the runtime, and showed the fault. If not, it holds a recorded output.
  bool reproduced = false;
  /// Only if it was.
  ScriptRun script;
  /// Whether the search for fewer nodes reached its limit.
  bool was_cut_short = false;
  /// Whether the fault survives random weights and data. Nothing if that could not be tried.
  std::optional<bool> survives_random_values;
  /// What holds the user's own values: weights and data; nodes with such constants inside them; and scalars, scales,
  /// shapes and the like.
  Names original_tensors;
  Names original_nodes;
  Names original_settings;
  BugReport bug;
  /// The folder, hidden and without report.md, until `commit_reproducer`.
  std::shared_ptr<StagedOutput> staged;
};

}  // namespace whydiff
