#include "commands/pytorch/amendments.h"

#include <algorithm>

#include "commands/pytorch/checks.h"
#include "findings/facts/reproducer.h"
#include "findings/region.h"
#include "findings/verdict.h"
#include "platform/output.h"
#include "platform/storage.h"

namespace whydiff::pytorch {
namespace {

using namespace pytorch_facts;

/// It explains whatever was left unexplained.
void lead_with(Finding finding, Report& report) {
  finding.wrong_side = WrongSide::target;
  std::erase_if(report.findings, [](const Finding& other) { return other.cause == Cause::divergence; });
  report.findings.insert(report.findings.begin(), std::move(finding));
  decide(report);
}

Gap gap_for(Unjudgeable::Reason reason) {
  using enum Unjudgeable::Reason;
  switch (reason) {
    case nothing_compiled: return Gap::device;
    case random_while_compiled:
    case hidden_state:
    case random_in_export: return Gap::reference;
    case outputs_unpaired: return Gap::tensors;
    default: return Gap::replay;
  }
}

BugReport bug_report_for(const Report& report, const Script& script, const TensorMap& tensors) {
  BugReport bug{.finding = report.findings.front(),
                .cause = report.findings.front().cause,
                .side = report.target,
                .setup = BugReport::Setup{.settings = {report.target.label}},
                .form = BugReport::Form::pytorch};
  for (const auto& [name, tensor] : tensors) {
    if (name != "expected" && name != "got") bug.operands.push_back({name, false, tensor.dtype(), tensor.shape()});
  }
  for (const CallDescription& call : script.calls)
    bug.nodes.push_back(
        {.name = call.name, .op_type = call.place.op_type, .inputs = call.inputs, .outputs = call.outputs});
  const Tensor& expected = tensors.at("expected");
  const Tensor& got = tensors.at("got");
  bug.output = {.name = "result",
                .dtype = got.dtype(),
                .expected_shape = expected.shape(),
                .shape = got.shape(),
                .metrics = error_of(expected, got),
                .is_only_inaccurate = bug.cause == Cause::overflow || bug.cause == Cause::underflow};
  return bug;
}

}  // namespace

void amend(Report& report, std::size_t finding, Strided fact) {
  report.findings.at(finding).facts.emplace_back(PyTorchFact{std::move(fact)});
}

void amend(Report& report, std::size_t finding, KeptInF32 fact) {
  if (!fact.modules.empty()) report.findings.at(finding).confirmed = true;
  report.findings.at(finding).facts.emplace_back(PyTorchFact{std::move(fact)});
}

void amend(Report& report, std::size_t finding, OtherCode fact) {
  report.findings.at(finding).facts = {PyTorchFact{std::move(fact)}};
}

void add_exception(Report& report, Raised fact, const Place& place) {
  Finding finding{.cause = Cause::runtime_error, .facts = {PyTorchFact{std::move(fact)}}};
  if (!place.op_type.empty()) finding.facts.emplace_back(PyTorchFact{Called{{place}}});
  lead_with(std::move(finding), report);
}

void add_wrong_once(Report& report, const Place& place) {
  lead_with({.cause = Cause::nondeterministic, .facts = {PyTorchFact{WrongOnce{place}}}}, report);
}

void add_wrong_unwatched(Report& report, const Trace& trace, WrongUnwatched fact) {
  Finding finding{.cause = fact.varies ? Cause::nondeterministic : Cause::divergence, .tensor = fact.output};
  if (const auto error = error_of(trace.expected.at(fact.output), trace.outputs.at(fact.output)))
    finding.examples = examples_of(*error);
  finding.facts = {PyTorchFact{std::move(fact)}};
  lead_with(std::move(finding), report);
}

void add_miscompilation(Report& report, const Trace& trace, Miscompiled fact) {
  Finding finding{.cause = Cause::graph_rewrite, .nodes = fact.nodes, .tensor = fact.output, .passes = {fact.stage}};
  if (!fact.pass.empty()) finding.passes.push_back(fact.pass);
  if (!fact.setting.empty()) finding.confirmed = true;
  const Tensor& expected = trace.expected.at(fact.output);
  fact.error = error_of(expected, trace.outputs.at(fact.output));
  fact.eager_error = error_level(error_of(expected, trace.rounded.at(fact.output)).value());
  if (fact.error) finding.examples = examples_of(*fact.error);
  finding.facts = {PyTorchFact{std::move(fact)}};
  lead_with(std::move(finding), report);
}

void add_gap(Report& report, Unjudgeable fact) {
  const Gap gap = gap_for(fact.reason);
  report.findings.push_back(unmeasured_finding(gap, "", PyTorchFact{std::move(fact)}));
  decide(report);
}

void add_coverage(Report& report, std::int64_t calls, const std::vector<std::array<std::string, 3>>& unchecked) {
  for (const auto& [name, op_type, reason] : unchecked)
    report.unchecked.push_back({name, op_type, unjudged(replay_facts::Unjudged::Reason::unsupported, reason)});
  report.healthy_operators = report.healthy_operators.value_or(0) + calls;
}

void add_reproducer(Report& report, const Options& options, const Script& script,
                    const std::map<std::string, std::string>& files, const TensorMap& tensors) {
  using enum Reproducer::ScriptRun::Outcome;
  Reproducer account{.path = options.reproducer,
                     .reproduced = script.fails,
                     .script = {script.fails       ? fails
                                : script.could_run ? shows_nothing
                                                   : could_not_run,
                                script.last_words},
                     .survives_random_values = script.survives_random_values,
                     .original_tensors = script.originals,
                     .bug = bug_report_for(report, script, tensors)};
  try {
    account.staged = std::make_shared<StagedOutput>(options.reproducer);
    for (const auto& [name, bytes] : files) {
      account.staged->create_member(name).write(0, bytes.data(), bytes.size());
      account.bytes += std::ssize(bytes);
    }
    report.reproducer = std::make_shared<Reproducer>(std::move(account));
  } catch (const WriteError& failure) {
    report.notes.emplace_back(ReproducerFact{reproducer_facts::Failed{failure.reason(), options.reproducer}});
  }
}

}  // namespace whydiff::pytorch
