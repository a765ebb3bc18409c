#include "judge/clearing.h"

#include <algorithm>
#include <mutex>

#include "causes/hidden_tensors.h"
#include "core/error.h"
#include "core/parallel.h"
#include "metrics/alike.h"

namespace whydiff {

class Clearing::Remade {
 public:
  explicit Remade(std::function<Recording()> make) : make_(std::move(make)) {}

  static TensorEntry entry(const std::shared_ptr<Remade>& source, const std::string& name) {
    return {name, name, [source, name] { return source->open(name); }};
  }

  bool is_made() const { return tensors_.has_value(); }

 private:
  std::shared_ptr<const TensorReader> open(const std::string& name) {
    const std::lock_guard lock(mutex_);
    if (!tensors_) tensors_ = make_();
    if (!tensors_->contains(name)) throw Error("\"{}\" was given once, but not when it was asked for again", name);
    return tensors_->at(name).open();
  }

  std::function<Recording()> make_;
  std::mutex mutex_;
  std::optional<Recording> tensors_;
};

Clearing::Clearing(Truth& truth, Side& side, const Options& options, Spill& spill,
                   std::function<Recording(std::size_t)> expose_again)
    : truth_(truth),
      side_(side),
      options_(options),
      true_values_(std::make_shared<Remade>([&truth, &spill, timeout = options.timeout] {
        TensorMap inputs;
        for (const ValueInfo& input : truth.model.graph.inputs) inputs[input.name] = load(truth.tensors, input.name);
        return Truth(truth.model, inputs, {}, spill, timeout).tensors;
      })),
      own_values_(std::make_shared<Remade>(
          [windows = windows_cleared_, again = std::move(expose_again)] { return again(*windows); })),
      // Nearly every run of a quantized model searches for a cause, and that needs all of its tensors.
      is_in_doubt_(has_quantizers(truth)) {}

void Clearing::clear(const NodeList& window) {
  is_in_doubt_ =
      is_in_doubt_ || !truth_.random_nodes.empty() || !truth_.interpreter.borrowed().empty() || !judge(window);
  // Tensors are made again only once, and would lack those of later windows.
  is_in_doubt_ = is_in_doubt_ || true_values_->is_made() || own_values_->is_made();
  if (is_in_doubt_) return;
  ++*windows_cleared_;
  std::ranges::copy(outputs_of(truth_.model.graph, window), std::back_inserter(waiting_));
  const auto done = std::ranges::stable_partition(
      waiting_, [&](const std::string& name) { return !may_let_go(name, window.back()); });
  let_go({done.begin(), done.end()});
  waiting_.erase(done.begin(), done.end());
}

bool Clearing::judge(const NodeList& window) {
  if (!rules_) rules_ = rules_for(truth_, side_, options_);
  // A narrow device's steps are replayed again once its habits are known.
  if (roundoff_of(rules_->device.storage) > kLeastRoundoff) return false;
  const Replayer replayer(truth_, side_.tensors, *rules_);
  Names tensors = outputs_of(truth_.model.graph, window);
  std::erase_if(tensors, [&](const std::string& name) { return !side_.tensors.contains(name); });
  side_.cleared.device = rules_->device;
  bool is_healthy = true;
  for (Check& check : replayer.judge_quickly(tensors)) {
    is_healthy = is_healthy && check.outcome == Check::Outcome::healthy;
    if (check.is_surprising() || !check.events.empty() || !check.readings.empty() ||
        roundoff_of(check.shown.storage) > kLeastRoundoff) {
      const Names leaves = replayer.leaves_of(check.nodes);
      needed_.insert(leaves.begin(), leaves.end());
      needed_.insert(check.tensor);
    }
    side_.cleared.checks.emplace(check.tensor, std::move(check));
  }
  return is_healthy;
}

bool Clearing::may_let_go(const std::string& tensor, std::size_t last_node) const {
  // What follows a tensor that was not recorded is computed, and replayed, from the ones before that.
  const auto is_settled = [&](const std::string& result) {
    return result.empty() || side_.tensors.contains(result) || truth_.edges.consumers(result).empty();
  };
  return std::ranges::all_of(truth_.edges.consumers(tensor), [&](std::size_t reader) {
    return reader <= last_node && std::ranges::all_of(truth_.node(reader).outputs, is_settled);
  });
}

void Clearing::let_go(const Names& tensors) {
  std::vector<std::optional<Metrics>> metrics(tensors.size());
  parallel_for(std::ssize(tensors), [&](std::int64_t i) {
    const std::string& name = tensors[i];
    if (!side_.tensors.contains(name) || !truth_.facts.contains(name) || needed_.contains(name)) return;
    // Shapes and settings take no room, and many questions are asked of them.
    const Truth::Facts& facts = truth_.facts.at(name);
    if (!is_float(facts.type) || element_count(facts.shape) <= 1 || truth_.edges.is_output(name)) return;
    metrics[i] = measure_alike(load(truth_.tensors, name), load(side_.tensors, name));
  });
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const std::optional<Metrics>& measured = metrics[i];
    if (!measured || !options_.requirement.met_by(*measured)) continue;
    side_.cleared.metrics.emplace(tensors[i], *measured);
    side_.cleared.apparent[tensors[i]] = apparent_precision(truth_, tensors[i], load(side_.tensors, tensors[i]));
    truth_.tensors[tensors[i]] = Remade::entry(true_values_, tensors[i]);
    side_.tensors[tensors[i]] = Remade::entry(own_values_, tensors[i]);
  }
}

}  // namespace whydiff
