#include "commands/generate/onnx/decoder.h"

#include <algorithm>

#include "exact/layout.h"
#include "exact/traits.h"
#include "ir/operators.h"
#include "replay/arithmetic.h"
#include "runtime/runnable.h"

namespace whydiff::generation {
namespace {

/// Its grid then depends on which other tokens are in the call.
bool quantizes_whole_batch(const Node& node) {
  return traits::quantizes_operands(node) || (traits::quantizes(node) && node.inputs.size() == 1);
}

bool rounds_to_8_bits(const Node& node) {
  return traits::quantizes(node) || node.get<std::int64_t>("accuracy_level", 0) > 1;
}

}  // namespace

bool any_node(const Graph& graph, bool (*test)(const Node&)) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return test(node) ||
           std::ranges::any_of(subgraphs_of(node), [&](const Graph* inner) { return any_node(*inner, test); });
  });
}

OnnxDecoder::OnnxDecoder(const Model& model, const std::string& spec, double timeout)
    : model_(model), ports_(model), spec_(parse_spec(spec)), timeout_(timeout), identity_{spec_.text} {
  require_runnable(model, spec_);
}

void OnnxDecoder::forget() {
  fed_.clear();
  cache_.clear();
}

TensorMap OnnxDecoder::prepare(const Tokens& tokens) {
  if (ports_.caches().empty() || (ports_.is_merged() && tokens.size() > 1))
    return ports_.inputs_for(exact::followed_by(fed_, tokens), 0, {});
  if (!ports_.takes_one_token()) return ports_.inputs_for(tokens, std::ssize(fed_), cache_);
  for (std::size_t i = 0; i + 1 < tokens.size(); ++i) feed({tokens[i]}, Logits::last);
  return ports_.inputs_for({tokens.back()}, std::ssize(fed_), cache_);
}

TensorMap OnnxDecoder::call(const TensorMap& inputs) {
  if (!session_) {
    std::unique_ptr<Session> session = open_session(spec_, timeout_);
    identity_ = session->identity();
    session->load(model_);
    session_ = std::move(session);
  }
  TensorMap outputs = session_->infer(inputs);
  identity_ = session_->identity();
  return outputs;
}

Prediction OnnxDecoder::feed(const Tokens& tokens, Logits wanted) {
  const Tokens all = exact::followed_by(fed_, tokens);
  const TensorMap outputs = call(prepare(tokens));
  fed_ = all;
  const auto output = [&](const std::string& name) -> const Tensor& {
    if (!outputs.contains(name) || outputs.at(name).shape().empty() || outputs.at(name).size() == 0)
      throw Error("{} gave no values for the output {} of {}.", spec_.text, name, model_.path);
    return outputs.at(name);
  };
  // exact's own results are wider than the model's types, which a runtime's cache has.
  for (const Ports::Cache& each : ports_.caches())
    cache_[each.past] = converted(output(each.present), each.empty.dtype());
  const Tensor& logits = output(ports_.logits());
  const std::int64_t rows = logits.size() / logits.shape().back();
  const std::int64_t kept = std::min(rows, wanted == Logits::all ? std::ssize(tokens) : 1);
  return {exact::sliced(logits.reshaped({rows, logits.shape().back()}), 0, rows - kept, kept), newest_entries()};
}

std::vector<Tensor> OnnxDecoder::newest_entries() const {
  std::map<std::int64_t, std::vector<double>> layers;
  for (const Ports::Cache& each : ports_.caches()) {
    const Tensor& whole = cache_.at(each.past);
    const bool has_tokens = each.axis && *each.axis < std::ssize(whole.shape());
    const exact::Reals newest(has_tokens ? exact::sliced(whole, *each.axis, whole.shape()[*each.axis] - 1, 1) : whole);
    layers[each.layer].insert(layers[each.layer].end(), newest.begin(), newest.end());
  }
  std::vector<Tensor> entries;
  entries.reserve(layers.size());
  for (const auto& [layer, values] : layers)
    entries.push_back(Tensor::from_doubles(DType::f64, {std::ssize(values)}, values));
  return entries;
}

bool OnnxDecoder::takes_batches() const {
  return !ports_.caches().empty() && !ports_.takes_one_token() && !any_node(model_.graph, quantizes_whole_batch);
}

double OnnxDecoder::roundoff() const {
  double roundoff = roundoff_of(any_node(model_.graph, rounds_to_8_bits) ? Number::i8 : Number::f32);
  for (const ValueInfo& output : model_.graph.outputs) {
    if (output.dtype && is_float(*output.dtype)) roundoff = std::max(roundoff, format_of(*output.dtype).unit_roundoff);
  }
  const auto casts_to_half = [](const Node& node) { return traits::cast_type(node) == DType::f16; };
  return std::max(roundoff, roundoff_of(any_node(model_.graph, casts_to_half) ? Number::f16 : Number::f32));
}

}  // namespace whydiff::generation
