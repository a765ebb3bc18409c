#include "commands/pytorch/exported.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "commands/pytorch/amendments.h"
#include "commands/pytorch/checks.h"
#include "commands/pytorch/diagnosis.h"
#include "commands/pytorch/parting.h"
#include "exact/traits.h"
#include "findings/verdict.h"
#include "ir/read_model.h"
#include "judge/live_run.h"

namespace whydiff::pytorch {
namespace {

using namespace pytorch_facts;
using Reason = Unjudgeable::Reason;

/// Of the error that rounding leaves in the outputs. An exporter folds constants in the module's own type, and some
/// inner tensors show that more.
constexpr double kMostRounding = 30;

bool takes(const ValueInfo& input, const Shape& shape) {
  const auto fits = [](const Dimension& dimension, std::int64_t extent) {
    return dimension.extent < 0 || dimension.extent == extent;
  };
  return !input.dimensions || std::ranges::equal(*input.dimensions, shape, fits);
}

}  // namespace

Exported::Exported(const std::string& path, Trace& module) : model_(read_model(path)), module_(module) {}

std::optional<Finding> Exported::misfit_input() const {
  for (const ValueInfo& input : model_.graph.inputs) {
    const Shape& shape = feed_.at(input.name).shape();
    if (takes(input, shape)) continue;
    const Parted fact{.why = Parted::Why::frozen_size,
                      .in_file = input.name,
                      .in_module = shape_text(shape),
                      .refusal = declared_shape(input)};
    return Finding{.cause = Cause::conversion,
                   .tensor = input.name,
                   .wrong_side = WrongSide::target,
                   .facts = {PyTorchFact{fact}}};
  }
  return std::nullopt;
}

bool Exported::run(const Names& outputs) {
  for (const ValueInfo& input : model_.graph.inputs) {
    const Tensor& given = module_.inputs.at(input.name);
    feed_[input.name] = converted(given, input.dtype.value_or(given.dtype()));
  }
  if (misfit_input()) return false;
  truth_.emplace(model_, feed_, Recording{}, module_.spill, module_.options.timeout);
  pair_outputs(outputs);
  return agrees_with(module_.expected);
}

/// Exporters keep the order. Where the numbers differ, as when a cache was left out, values and then shapes decide.
void Exported::pair_outputs(const Names& outputs) {
  Names in_file = names_of(model_.graph.outputs);
  Names in_module = outputs;
  const auto output_of = [&](const std::string& name, const std::string& other) {
    return Output{name, other, error_of(module_.expected.at(name), module_.rounded.at(name))};
  };
  const auto pair_where = [&](const std::function<bool(const Output&)>& holds) {
    std::erase_if(in_file, [&](const std::string& other) {
      const auto name = std::ranges::find_if(in_module, [&](const auto& one) { return holds(output_of(one, other)); });
      if (name == in_module.end()) return false;
      outputs_.push_back(output_of(*name, other));
      in_module.erase(name);
      return true;
    });
  };
  if (in_file.size() != in_module.size()) {
    pair_where([&](const Output& output) { return agrees(output, module_.expected.at(output.in_module)); });
    pair_where([&](const Output& output) {
      const auto facts = truth_->facts.find(output.in_file);
      return facts == truth_->facts.end() || facts->second.shape == module_.expected.at(output.in_module).shape();
    });
  }
  if (outputs_.empty()) pair_where([](const Output&) { return true; });
  unpaired_ = in_file;
  // Exports often leave the cache out.
  std::ranges::copy_if(in_module, std::back_inserter(unpaired_), [](const std::string& name) {
    return name.find("past_key_values") == std::string::npos && name.find("cache") == std::string::npos;
  });
}

bool Exported::agrees(const Output& output, const Tensor& due) const {
  if (!truth_->tensors.contains(output.in_file)) return false;
  Tensor got = load(truth_->tensors, output.in_file);
  // Exporters differ on whether a single value has an axis.
  if (got.size() == 1 && due.size() == 1) got = got.reshaped(due.shape());
  const std::optional<Metrics> error = error_of(due, got);
  return error && !is_far_worse(error, output.usual);
}

bool Exported::agrees_with(const TensorMap& outputs) const {
  return truth_ && std::ranges::all_of(outputs_, [&](const Output& output) {
           return outputs.contains(output.in_module) && agrees(output, outputs.at(output.in_module));
         });
}

/// A node that refuses its inputs is a finding, and one that exact lacks is none.
std::optional<std::string> Exported::why_not_evaluated() const {
  if (truth_->failures.empty()) return std::nullopt;
  const auto& [position, reason] = *truth_->failures.begin();
  const bool is_refusal = reason.starts_with(fmt::format("node \"{}\"", truth_->node(position).name));
  return is_refusal || traits::may_draw_random_numbers(truth_->node(position)) ? std::nullopt : std::optional(reason);
}

Finding Exported::parting(std::optional<std::size_t>& call) {
  Names of_module;
  Names of_file;
  double usual = kLeastRoundoff;
  double worst = 0;
  for (const Output& output : outputs_) {
    const Tensor& due = module_.expected.at(output.in_module);
    if (output.usual && is_float(due.dtype())) usual = std::max(usual, output.usual->relative_l2);
    if (agrees(output, due)) continue;
    of_module.push_back(output.in_module);
    of_file.push_back(output.in_file);
    const bool has_value = truth_->tensors.contains(output.in_file);
    worst = std::max(worst, has_value ? level_in_order(due, load(truth_->tensors, output.in_file)) : HUGE_VAL);
  }
  // Half way between rounding and the fault, which is smaller where it starts than in the outputs.
  const Lineup lineup(module_, *truth_, std::min(std::sqrt(usual * worst) / 4, kMostRounding * usual));
  return find_parting(module_, *truth_, lineup, of_module, of_file, call);
}

Report Exported::report(bool module_draws, std::optional<std::size_t>& call) {
  for (const Output& output : outputs_) {
    if (truth_->tensors.contains(output.in_file))
      module_.add_output(output.in_module, load(truth_->tensors, output.in_file));
  }
  Report report = report_on_outputs(module_);
  report.command = "check_export";
  report.model = model_.path;
  report.reference = {.label = "the module in float64"};
  report.target = {.label = model_.path};
  if (!unpaired_.empty()) add_gap(report, {Reason::outputs_unpaired, listed(unpaired_, 4)});
  if (std::optional<Finding> misfit = misfit_input()) {
    report.findings.push_back(std::move(*misfit));
  } else if (const std::optional<std::string> reason = why_not_evaluated()) {
    add_gap(report, {Reason::file_not_evaluated, *reason});
  } else if (module_draws && draws()) {
    add_gap(report, {Reason::random_in_export});
  } else if (!agrees_with(module_.expected)) {
    report.findings.push_back(parting(call));
  }
  decide(report);
  return report;
}

void Exported::add_runtime(const std::string& spec, Report& report) const {
  if (!truth_) return;
  RunRequest request{.model = model_.path, .target = spec, .read_model = &model_};
  TensorSource& sample = request.inputs.arrays.emplace_back(TensorSource{.label = "<args>", .true_names = true});
  for (const auto& [name, tensor] : feed_) sample.entries.push_back(entry_of(name, tensor));
  if (feed_.empty()) request.inputs.arrays.clear();
  std::vector<Sample> samples;
  Report ran = run_live(request, module_.options, samples, {report.command, model_.path, {"exact"}, {spec}});
  if (report.verdict() != Verdict::pass) {
    ran.findings.insert(ran.findings.begin(), report.findings.begin(), report.findings.end());
    ran.tensors = report.tensors;
    ran.closeup = nullptr;
  }
  ran.reference = report.reference;
  decide(ran);
  report = std::move(ran);
}

void explain_parting(Report& report, Parted::Why why, bool is_confirmed, const std::string& frozen_source,
                     bool file_trains) {
  Finding& finding = report.findings.at(0);
  Parted fact = *find_fact<PyTorchFact, Parted>(finding.facts);
  fact.why = why;
  fact.frozen_source = frozen_source;
  fact.file_trains = file_trains;
  finding.facts.front() = PyTorchFact{std::move(fact)};
  finding.confirmed = is_confirmed ? std::optional(true) : std::nullopt;
}

void move_parting(Report& report, const Place& place) {
  Facts& facts = report.findings.at(0).facts;
  facts = {facts.front(), PyTorchFact{Called{{place}}}};
}

}  // namespace whydiff::pytorch
