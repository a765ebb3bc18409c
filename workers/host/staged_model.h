#pragma once

#include <map>
#include <optional>

#include "host/check.h"

namespace whydiff::worker {

/// Tensors with their own aligned copy of the data.
class TensorSet {
 public:
  /// Reads them from the tensor file.
  explicit TensorSet(const std::vector<TensorRecord>& records);
  TensorSet() = default;

  /// Copies the other's tensors, into the same memory if they fit.
  void assign(const TensorSet& other);
  const std::vector<HostTensor>& tensors() const { return tensors_; }

 private:
  struct alignas(protocol::kAlignment) Block {
    std::array<char, protocol::kAlignment> bytes;
  };

  void point_at_memory();

  std::vector<HostTensor> tensors_;
  std::vector<Block> memory_;
};

/// A loaded model with its samples, ready for a stream.
struct StagedModel {
  struct Sample {
    TensorSet inputs;
    TensorSet expected;
    /// For each expected output.
    std::vector<ledger::Allowance> allowances;
    std::vector<std::vector<ledger::Limit>> limits;

    Expectation expectation(int output) const {
      return {expected.tensors()[output], limits[output], allowances[output]};
    }
  };

  RequestMaker make_request;
  std::vector<Sample> samples;
};

/// One model, loaded once for each list of its inputs' shapes.
using ShapedModels = std::map<std::vector<std::vector<std::int64_t>>, RequestMaker>;

/// Answers `keep`, whose tensors have the shapes that the last model was loaded for.
void keep(Runtime& runtime, const Message& request, ShapedModels& kept);
/// Answers `stage` for the models that were kept, or else for the one that was last loaded.
StagedModel stage(Runtime& runtime, const Message& request, ShapedModels kept);

/// What is wrong with an output.
struct Judgement {
  ledger::Flaw flaw = ledger::Flaw::corrupt;
  /// Everything whose right output a foreign one is, with only the model, sample and output set.
  std::vector<ledger::Fault::Source> owners;
};

/// Nothing if it is right.
std::optional<Judgement> judge(const std::vector<StagedModel>& models, int model, int sample, int output,
                               const HostTensor& got);

}  // namespace whydiff::worker
