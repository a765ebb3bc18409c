#include "commands/soak/workload.h"

#include <algorithm>
#include <random>

#include "commands/soak/batch.h"
#include "commands/soak/thresholds.h"
#include "core/error.h"
#include "ir/read_model.h"
#include "trace/domains.h"

namespace whydiff {
namespace {

/// An input is held here, in the tensor file and in the worker.
constexpr std::int64_t kCopiesOfInput = 3;
/// Whatever the memory limit: fewer hide a stale output too often.
constexpr int kFewestSamples = 4;
/// Integers of unknown meaning are drawn from 1 to this.
constexpr int kLargestPlainInteger = 9;

/// The input that most likely holds the data: the largest that is no mask, and of those the first.
std::string main_input(const Graph& graph, const TensorMap& inputs) {
  std::string name;
  std::pair<bool, std::int64_t> best{false, -1};
  for (const ValueInfo& input : graph.inputs) {
    const std::pair rank(lower_case(input.name).find("mask") == std::string::npos, inputs.at(input.name).size());
    if (rank > best) std::tie(name, best) = std::pair(input.name, rank);
  }
  return name;
}

/// The same values in other places, which any model that takes the original is likely to take.
Tensor rotated(const Tensor& tensor, int step, int steps) {
  if (tensor.size() == 0) return tensor;
  const std::int64_t stride = tensor.size() / steps;
  // The odd part keeps a shift from being one of whole rows or channels.
  const std::int64_t shift = step * (stride > 1 ? (stride - 1) | 1 : 1) % tensor.size();
  Tensor result = Tensor::uninitialized(tensor.dtype(), tensor.shape());
  std::rotate_copy(tensor.data(), tensor.data() + shift * size_of(tensor.dtype()), tensor.data() + tensor.byte_size(),
                   result.writable_data());
  return result;
}

Tensor plain_integers(const Tensor& like, std::uint64_t seed) {
  std::mt19937_64 engine(seed);
  std::vector<double> values(like.size());
  for (double& value : values) value = static_cast<double>(1 + engine() % kLargestPlainInteger);
  return Tensor::from_doubles(like.dtype(), like.shape(), values);
}

bool all_identical(const TensorMap& a, const TensorMap& b) {
  return std::ranges::all_of(a, [&](const auto& entry) { return identical(entry.second, b.at(entry.first)); });
}

/// Adds to the one case that was given or made up.
void add_variants(const Model& model, const InputRequest& request, const Sample& sample, int count,
                  std::vector<Case>& cases, Facts& notes) {
  const TensorMap first = cases[0].inputs;
  const std::string name = main_input(model.graph, first);
  if (name.empty()) return;
  for (int i = 1; i < count; ++i) {
    Case variant{{}, first};
    if (request.inputs.empty()) {
      InputRequest reseeded = request;
      reseeded.seed += i;
      variant = {{.seed = reseeded.seed}, made_up_like(sample, model, reseeded)};
      if (all_identical(first, variant.inputs)) {
        variant.origin = {};
        variant.inputs[name] = plain_integers(first.at(name), reseeded.seed);
      }
    } else {
      variant.inputs[name] = rotated(first.at(name), i, count);
    }
    cases.push_back(std::move(variant));
  }
  if (!request.inputs.empty()) notes.emplace_back(SoakFact{soak_facts::RotatedInput{name}});
}

}  // namespace

Workload make_workload(const std::string& path, const SoakRequest& request, int count, const Options& options,
                       Facts& notes) {
  Workload workload{path, nullptr, read_model(path)};
  std::vector<Sample> samples = usable_samples(workload.model, request.inputs, options.timeout, notes);
  std::int64_t bytes = 1;
  for (const auto& [name, tensor] : samples[0].load(workload.model)) bytes += tensor.byte_size();
  const std::int64_t room = options.memory / (kCopiesOfInput * std::max(request.batch, 1)) / bytes;
  const auto fitting = static_cast<int>(std::clamp<std::int64_t>(room, kFewestSamples, soak_thresholds::kMostSamples));
  const int wanted =
      std::min(fitting, samples.size() > 1 && request.samples == 0 ? static_cast<int>(samples.size()) : count);
  if (std::ssize(samples) > wanted) {
    notes.emplace_back(SoakFact{soak_facts::FewerSamples{wanted, std::ssize(samples)}});
    samples.resize(wanted);
  }
  for (const Sample& sample : samples) {
    const bool made_up = request.inputs.inputs.empty();
    using soak_facts::InputOrigin;
    workload.cases.push_back({made_up ? InputOrigin{.seed = request.inputs.seed} : InputOrigin{.sample = sample.name},
                              sample.load(workload.model)});
  }
  workload.all_given = samples.size() > 1;
  if (!workload.all_given) add_variants(workload.model, request.inputs, samples[0], wanted, workload.cases, notes);
  if (request.batch > 0) make_batches(workload, request.batch, notes);
  return workload;
}

}  // namespace whydiff
