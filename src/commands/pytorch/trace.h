#pragma once

#include <functional>
#include <map>

#include "causes/replayed_side.h"
#include "exact/host.h"
#include "findings/facts/pytorch.h"

namespace whydiff::pytorch {

using pytorch_facts::Place;

/// One ATen call, as Python describes it.
struct CallDescription {
  std::string name;
  Place place;
  Names inputs;
  Names outputs;
  /// A `traits::Kind` and its properties, in lower case.
  std::string kind;
  Names properties;
  /// Positions among the inputs.
  std::vector<unsigned> factors;
  double terms = 0;
  /// By the fields of a DeviceModel.
  std::map<std::string, std::string> arithmetic;
  /// Whether it only stands for a view, an output or the cast of `dtype=`, and PyTorch made no such call.
  bool is_added = false;
  bool draws = false;
  /// Of a norm: the weight and the bias that an exporter makes by folding it into the call before.
  Names folded;
};

/// What one run of a model did: its calls as a graph, and their tensors.
struct Trace {
  /// Gives the results of the call at this position of the graph in float64. Throws exact::Unsupported.
  using Evaluator = std::function<std::vector<Tensor>(std::size_t position, const exact::Values& inputs)>;

  Trace(Options given, Identity ran_on, Evaluator evaluator);

  /// Its results must have been added first, since they give the types.
  void add_call(const CallDescription& call);
  void add_result(const std::string& name, const Tensor& tensor);
  void add_input(const std::string& name, const Tensor& tensor);
  void add_output(const std::string& name, const Tensor& tensor);

  /// With all of the tensors that were recorded.
  Side side() const;

  Options options;
  Identity target;
  Spill spill;
  Model model;
  /// Beside the graph's nodes.
  std::vector<CallDescription> calls;
  TensorMap inputs;
  Recording results;
  /// Of the run that decides the verdict, under the names of the graph's outputs.
  TensorMap outputs;
  /// The same from the model's own run in float64, and from a run that shows what mere rounding does to them.
  TensorMap expected;
  TensorMap rounded;
  NameSet gradients;

 private:
  Evaluator evaluator_;
  std::map<std::string, DType> types_;
};

/// All but `evaluate`.
HostCall host_call_of(const CallDescription& call);

/// Has no nodes yet.
Model hosted_model();

}  // namespace whydiff::pytorch
