#include "commands/generate/onnx/pair.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "commands/generate/onnx/decoder.h"
#include "commands/generate/step_search.h"
#include "decoders/tokenizer.h"
#include "exact/traits.h"
#include "findings/facts/generation.h"
#include "ir/edges.h"
#include "ir/read_model.h"
#include "judge/live_run.h"

namespace whydiff::generation {
namespace {

/// A longer batch takes too long to run many times over.
constexpr std::size_t kLongestExplainedBatch = 256;
/// Even 4-bit weights add less than this in one layer.
constexpr double kImplausibleLayerError = 0.5;
constexpr std::size_t kLayersListed = 3;

class OnnxPair final : public Pair {
 public:
  OnnxPair(const GenerateRequest& request, const Options& options)
      : request_(request),
        options_(options),
        reference_spec_(request.reference.value_or("exact")),
        target_spec_(request.target.value_or(lower_case(request.model).ends_with(".xml") ? "openvino" : "ort")),
        model_(read_model(request.model)),
        twin_(request.target_model.empty() ? std::nullopt : std::optional(read_model(request.target_model))),
        reference_(model_, reference_spec_, options.timeout),
        target_(twin_ ? *twin_ : model_, target_spec_, options.timeout) {}

  Decoder& decoder(WrongSide side) override { return side == WrongSide::target ? target_ : reference_; }
  Tokens tokenize(const std::string& text) override { return encode_beside(request_.model, text, options_.timeout); }
  Names spell(const std::vector<Tokens>& texts) override {
    return decode_beside(request_.model, texts, options_.timeout);
  }

  Report examine(const Transcript& transcript, std::int64_t step, const Options& options) override {
    const auto inputs_of = [&](OnnxDecoder& decoder) {
      feed_until(decoder, transcript.script, step);
      return decoder.prepare(transcript.script.fed_at(step));
    };
    // Logits that are the very same were made in the same way.
    const bool is_same = step < std::ssize(transcript.steps) && transcript.steps[step].error == 0;
    const bool shares_call = !is_same && !is_other_export();
    Report report =
        shares_call ? run_both(inputs_of(target_), options)
                    : run_live(twin_ ? *twin_ : model_, nullptr, inputs_of(target_), {"exact", target_spec_}, options);
    if (shares_call) return report;
    report.reference = reference_.identity();
    report.notes.emplace_back(GenerationFact{generation_facts::RowsAgainstExact{}});
    if (is_same || parse_spec(reference_spec_).runtime == RuntimeKind::exact || report.verdict() == Verdict::fail)
      return report;
    Report original = run_live(model_, nullptr, inputs_of(reference_), {reference_spec_, "exact"}, options);
    report.reference = original.reference;
    original.target = report.target;
    return original.verdict() == Verdict::pass ? report : original;
  }

  bool concerns_cache(const Finding& finding) const override {
    if (finding.cause != Cause::wrong_operator) return false;
    const bool is_target = finding.wrong_side != WrongSide::reference;
    const Ports& ports = (is_target ? target_ : reference_).ports();
    if (std::ranges::count(ports.caches(), finding.tensor, &Ports::Cache::present) > 0) return true;
    // What no token's value reaches is made of positions and lengths.
    const Graph& graph = (is_target && twin_ ? *twin_ : model_).graph;
    NameSet of_tokens{ports.tokens()};
    for (const Node& node : graph.nodes) {
      const auto is_of_tokens = [&](const std::string& name) { return of_tokens.contains(name); };
      if (!traits::reads_only_shape(node) && std::ranges::any_of(node.reads(), is_of_tokens))
        of_tokens.insert(node.outputs.begin(), node.outputs.end());
    }
    return Edges(graph).producer(finding.tensor) && !of_tokens.contains(finding.tensor);
  }

  /// One of the same export is held against the original in `examine`.
  std::vector<Finding> find_twin_faults(const Transcript& transcript, double rounding) override {
    if (!is_other_export()) return {};
    const double limit = is_quantized() ? kImplausibleLayerError : rounding;
    for (std::int64_t step = 0; step < std::ssize(transcript.steps); ++step) {
      const std::vector<double> errors = errors_by_layer(transcript.steps[step]);
      // Quantization gathers from layer to layer, and rounding stays within its bound.
      const auto is_wrong = [&](const double& error) {
        return error - (is_quantized() && &error != errors.data() ? *(&error - 1) : 0) > limit;
      };
      const auto first = std::ranges::find_if(errors, is_wrong);
      if (first == errors.end()) continue;
      Finding finding = finding_at(Cause::conversion, {first - errors.begin()}, errors);
      finding.step = step;
      return {finding};
    }
    return {};
  }

  /// One call shows only its own share of an error that the cache has gathered. A batch has it all.
  std::optional<Finding> explain(const Transcript& transcript, std::int64_t step, const Options& options) override {
    if (is_other_export()) return explain_by_layers(transcript.steps[step]);
    const Tokens tokens = transcript.script.through(step);
    if (step == 0 || tokens.size() > kLongestExplainedBatch || !target_.takes_batches()) return std::nullopt;
    target_.forget();
    Report report = run_both(target_.prepare(tokens), options);
    return report.verdict() == Verdict::fail ? std::optional(std::move(report.findings.front())) : std::nullopt;
  }

 private:
  /// Such a twin shares no tensor with the original but the caches.
  bool is_other_export() const {
    if (!twin_) return false;
    const auto as_set = [](const Names& names) { return NameSet(names.begin(), names.end()); };
    const Edges edges(twin_->graph);
    const Names computed = computed_tensors(model_.graph);
    const auto shared =
        std::ranges::count_if(computed, [&](const std::string& name) { return edges.producer(name).has_value(); });
    return as_set(names_of(twin_->graph.inputs)) != as_set(names_of(model_.graph.inputs)) ||
           (shared <= std::ssize(model_.graph.outputs) && shared < std::ssize(computed));
  }

  Report run_live(const Model& model, const Model* twin, const TensorMap& inputs,
                  const std::array<std::string, 2>& specs, Options options) {
    std::int64_t weights = 0;
    for (const auto& [name, tensor] : model.graph.initializers)
      weights += static_cast<std::int64_t>(tensor.byte_size());
    // The replay loads the model again.
    if (weights > options.memory) target_.close();
    reference_.close();
    if (std::isfinite(options.requirement.max_relative_l2)) options.output_nodes = {target_.ports().logits()};
    std::vector<Sample> samples(1);
    for (const auto& [name, tensor] : inputs) samples[0].entries[name] = entry_of(name, tensor);
    const RunRequest request{.model = model.path,
                             .target_model = twin != nullptr ? twin->path : "",
                             .read_model = &model,
                             .read_twin = twin};
    return whydiff::run_live(request, options, samples, {"generate", model.path, {specs[0]}, {specs[1]}});
  }

  /// Both sides start from the target's cache.
  Report run_both(const TensorMap& inputs, const Options& options) {
    return run_live(model_, twin_ ? &*twin_ : nullptr, inputs, {reference_spec_, target_spec_}, options);
  }

  bool is_quantized() const {
    return any_node(model_.graph, traits::is_quantized) || any_node(twin_->graph, traits::is_quantized);
  }

  static std::vector<double> errors_by_layer(const StepResult& step) {
    std::vector<double> errors(step.layer_errors.begin(), step.layer_errors.end());
    errors.push_back(step.error);
    return errors;
  }

  Finding finding_at(Cause cause, const Shape& layers, const std::vector<double>& errors) const {
    generation_facts::LayerErrors fact{twin_->path, {}, std::ssize(errors) - 1};
    for (const std::int64_t layer : layers) fact.layers.emplace_back(layer, errors[layer]);
    return {.cause = cause, .wrong_side = WrongSide::target, .facts = {GenerationFact{fact}}};
  }

  std::optional<Finding> explain_by_layers(const StepResult& step) const {
    if (!is_quantized()) return std::nullopt;
    const std::vector<double> errors = errors_by_layer(step);
    Shape layers(errors.size());
    std::iota(layers.begin(), layers.end(), 0);
    std::ranges::stable_sort(layers, std::greater(),
                             [&](std::int64_t layer) { return errors[layer] - (layer == 0 ? 0 : errors[layer - 1]); });
    layers.resize(std::min(layers.size(), kLayersListed));
    return finding_at(Cause::quantization, layers, errors);
  }

  const GenerateRequest& request_;
  const Options& options_;
  /// As they were typed, with their secrets.
  std::string reference_spec_;
  std::string target_spec_;
  Model model_;
  std::optional<Model> twin_;
  OnnxDecoder reference_;
  OnnxDecoder target_;
};

}  // namespace

std::unique_ptr<Pair> open_onnx_pair(const GenerateRequest& request, const Options& options) {
  return std::make_unique<OnnxPair>(request, options);
}

}  // namespace whydiff::generation
