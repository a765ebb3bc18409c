#include "commands/fix/quantized/runtimes.h"

#include <algorithm>

#include "core/error.h"
#include "core/progress.h"
#include "exact/traits.h"
#include "findings/facts/fix.h"
#include "metrics/alike.h"
#include "runtime/locate.h"
#include "runtime/session.h"

namespace whydiff::requantize {
namespace {

/// Later roundings amplify any difference, so a target comes only so much nearer to the right simulation.
constexpr double kNearer = 0.5;
/// Less is f64's own rounding.
constexpr double kLeastSaturation = 1e-9;

/// OpenVINO would compute the float parts in bf16 on some processors.
const Names kUsualRuntimes{"ort", "openvino,precision=f32"};
const exact::Hooks kSaturating{.sums = {.saturates_pairs = true}};

double distance_between(const TensorMap& simulated, const TensorMap& outputs) {
  double largest = 0;
  for (const auto& [name, tensor] : simulated) {
    // Of the whole tensor, since one tipped step can ruin a small part.
    const std::optional<Metrics> metrics =
        outputs.contains(name) ? measure_alike(tensor, outputs.at(name)) : std::nullopt;
    if (metrics) largest = std::max(largest, metrics->relative_l2);
  }
  return largest;
}

RuntimeCheck check_on(const std::string& spec_text, const Model& model, Yardstick& yardstick,
                      const std::vector<std::size_t>& samples, double timeout) {
  const Spec spec = parse_spec(spec_text);
  RuntimeCheck check{spec.text, spec.text};
  report_progress("verifying the written model on " + spec.text);
  try {
    const std::unique_ptr<Session> session = open_session(spec, timeout);
    session->load(model);
    check.runtime = fmt::format("{} {}", session->identity().runtime, session->identity().version);
    Accuracy all;
    for (const std::size_t sample : samples) all.add(yardstick.judge(sample, session->infer(yardstick.inputs(sample))));
    check.accuracy = all;
  } catch (const Error& error) {
    check.refusal = error.what();
  } catch (const WorkerFailure& failure) {
    check.refusal = fmt::format("it {}.", failure.what());
  }
  return check;
}

}  // namespace

std::optional<Target> target_for(const std::optional<std::string>& asked, const Model& twin, const Yardstick& yardstick,
                                 std::size_t sample, double timeout) {
  const TensorMap inputs = yardstick.inputs(sample);
  for (const std::string& text : asked ? Names{*asked} : kUsualRuntimes) {
    const Spec spec = parse_spec(text);
    TensorMap outputs;
    try {
      const std::unique_ptr<Session> session = open_session(spec, timeout);
      session->load(twin);
      outputs = session->infer(inputs);
    } catch (const Error&) {
      if (asked) throw;
      continue;
    } catch (const WorkerFailure& failure) {
      if (asked) throw Error("{} {} on {}. Find out why with `whydiff run`.", spec.text, failure.what(), twin.path);
      continue;
    }
    const bool has_integer_kernels = std::ranges::any_of(twin.graph.nodes, traits::quantizes);
    return Target{text,
                  has_integer_kernels && distance_between(yardstick.run(twin, sample, kSaturating), outputs) <
                                             kNearer * distance_between(yardstick.run(twin, sample, {}), outputs)};
  }
  return std::nullopt;
}

void add_saturating(const Scheme& scheme, const TensorMap& inputs, const Options& options,
                    std::set<std::size_t>& found) {
  Spill spill(options.memory / 2);
  Truth truth(scheme.models.twin, inputs, {}, spill, options.timeout);
  for (std::size_t i = 0; i < scheme.quantizers.size(); ++i) {
    Walk walk{truth.lookup_in(truth.tensors), kSaturating};
    walk.after = [&](std::size_t position, exact::Values& outputs) {
      const Tensor plain = load(truth.tensors, truth.node(position).outputs[0]);
      if (level_between(plain, outputs.at(0).value().tensor) > kLeastSaturation) found.insert(i);
    };
    if (!found.contains(i)) truth.interpreter.run(scheme.quantizers[i]->signed_products, walk);
  }
}

std::vector<RuntimeCheck> check_on_runtimes(const Model& model, const std::optional<Target>& target,
                                            Yardstick& yardstick, const std::vector<std::size_t>& samples,
                                            double timeout, Facts& notes) {
  std::vector<RuntimeCheck> checks;
  if (target) checks.push_back(check_on(target->spec, model, yardstick, samples, timeout));
  for (const std::string& spec : kUsualRuntimes) {
    try {
      find_library(parse_spec(spec));
    } catch (const Error&) {
      notes.emplace_back(FixFact{fix_facts::RuntimeNotTried{cut_at(',', spec).first}});
      continue;
    }
    if (!target || spec != target->spec) checks.push_back(check_on(spec, model, yardstick, samples, timeout));
  }
  return checks;
}

}  // namespace whydiff::requantize
