#pragma once

#include "commands/pytorch/trace.h"

namespace whydiff::pytorch {

/// An ONNX file, held against the module that it was exported from. The trace has the module's tensors: `inputs` under
/// the file's names, `expected` and `rounded` under those of the module's outputs.
class Exported {
 public:
  Exported(const std::string& path, Trace& module);

  const Model& model() const { return model_; }
  /// Runs the file on exact, and pairs its outputs with these of the module. Whether they all agree.
  bool run(const Names& outputs);
  /// Whether the file agrees with what the module gave in some experiment.
  bool agrees_with(const TensorMap& outputs) const;
  bool draws() const { return truth_ && !truth_->random_nodes.empty(); }

  /// If the outputs differ, the trace must have the module's calls by now. `call` is set as by find_parting.
  Report report(bool module_draws, std::optional<std::size_t>& call);
  /// Adds what a runtime makes of the file, on the same inputs.
  void add_runtime(const std::string& spec, Report& report) const;

 private:
  struct Output {
    std::string in_module;
    std::string in_file;
    /// What rounding does to it in the module.
    std::optional<Metrics> usual;
  };

  std::optional<Finding> misfit_input() const;
  void pair_outputs(const Names& outputs);
  bool agrees(const Output& output, const Tensor& due) const;
  std::optional<std::string> why_not_evaluated() const;
  Finding parting(std::optional<std::size_t>& call);

  Model model_;
  Trace& module_;
  TensorMap feed_;
  std::optional<Truth> truth_;
  std::vector<Output> outputs_;
  Names unpaired_;
};

/// What an experiment on the module showed of the report's first finding, which is a parting.
void explain_parting(Report& report, pytorch_facts::Parted::Why why, bool is_confirmed,
                     const std::string& frozen_source, bool file_trains);
/// Names another call in that finding.
void move_parting(Report& report, const Place& place);

}  // namespace whydiff::pytorch
