#include "commands/fix/quantized/repair.h"

#include <algorithm>
#include <filesystem>

#include "commands/fix/quantized/runtimes.h"
#include "commands/fix/quantized/search.h"
#include "commands/fix/quantized/whole_groups.h"
#include "core/error.h"
#include "core/progress.h"
#include "decoders/ports.h"
#include "decoders/tokenizer.h"
#include "decoders/vocabulary.h"
#include "findings/facts/fix.h"
#include "ir/read_model.h"
#include "platform/folders.h"
#include "trace/domains.h"

namespace whydiff::requantize {
namespace {

/// Among so many, one is taken as hard enough to rank the quantizers on.
constexpr std::size_t kSamplesSurveyed = 3;
/// A target that misses the requirement by less than this factor may only round in its own way.
constexpr double kOwnRounding = 1.5;

std::int64_t bytes_on_disk(const Model& model) {
  std::uintmax_t bytes = std::filesystem::file_size(model.path);
  for (const std::string& file : weight_files(model)) bytes += std::filesystem::file_size(file);
  return static_cast<std::int64_t>(bytes);
}

Sample sample_of(const std::string& name, const Tokens& tokens, const Model& decoder) {
  if (tokens.empty()) throw Error("{} has no tokens. Give some text.", name);
  Sample sample{name};
  for (const auto& [input, tensor] : generation::Ports(decoder).inputs_for(tokens, 0, {}))
    sample.entries[input] = entry_of(input, tensor);
  return sample;
}

class Repair {
 public:
  Repair(const FixRequest& request, const Model& original, const Model& twin, const std::vector<Sample>& samples,
         const Split& split, const Options& options, Report& report)
      : request_(request),
        split_(split),
        options_(options),
        report_(report),
        allowed_(remedies_named(request.remedies)),
        yardstick_(original, twin, samples,
                   {request.max_mean_kl.value_or(request.max_kl.value_or(generation::kUsualMaxKl)),
                    request.max_mean_kl.has_value()},
                   options),
        models_(original, twin),
        scheme_(models_),
        fitted_(split.fitted) {}

  std::optional<OutputError> run() {
    note_what_cannot_change();
    const Accuracy as_it_is = survey();
    for (std::size_t i = 0; i < fitted_.size(); ++i) {
      report_progress("finding the true ranges", static_cast<std::int64_t>(i), std::ssize(fitted_));
      scheme_.observe(yardstick_.inputs(fitted_[i]), options_.timeout);
    }
    const std::set<std::size_t> saturate = saturating();
    do {
      attempt(as_it_is, saturate);
    } while (missed_on_target_ && !held_back_miss_ && change_course());
    if (missed_on_target_ && !held_back_miss_ && !report_.fix)
      conclude(Cause::unrepairable, Outcome::misses_on_target, *missed_on_target_, "");
    return held_back_miss_;
  }

 private:
  using Outcome = fix_facts::Requantized::Outcome;

  void attempt(const Accuracy& as_it_is, const std::set<std::size_t>& saturate) {
    Course course(scheme_, yardstick_.inputs(fitted_[0]), allowed_, saturate, hooks_.sums.saturates_pairs, options_);
    Search search(scheme_, course, yardstick_, fitted_, hooks_, as_it_is);
    const bool is_good = as_it_is.passes() && !missed_on_target_;
    const std::size_t steps = is_good ? 0 : search.run(most_strain_);
    Requantization result{.ranking = course.ranking(steps),
                          .fitted = is_good ? surveyed_ : search.accuracy(steps),
                          .limit = yardstick_.limit(),
                          .given = course.footprint(0),
                          .repaired = course.footprint(steps),
                          .tried = search.tried(steps)};
    result.after = result.fitted;
    result.before = steps == 0 ? result.fitted : surveyed_;
    if (result.fitted.passes()) return write(scheme_.variant(course.plan(steps)).revision, steps, std::move(result));
    is_exhausted_ = true;
    if (!missed_on_target_) conclude(Cause::unrepairable, Outcome::out_of_reach, std::move(result), "");
  }

  /// After a miss on the target: its own rounding needs more room, or else it lacks one of the remedies.
  bool change_course() {
    if (is_exhausted_ || report_.fix) return false;
    const Requantization& missed = missed_on_target_.value();
    const RuntimeCheck& check = missed.runtimes.front();
    if (check.accuracy && check.accuracy->strain < kOwnRounding && most_strain_ == 1) {
      most_strain_ = missed.after.strain / kOwnRounding;
      return true;
    }
    for (const Remedy remedy :
         {Remedy::sixteen_bits, Remedy::per_channel, Remedy::eight_bits, Remedy::smaller_blocks}) {
      const auto has = [&](const QuantizerRow& row) { return row.remedies.contains(remedy); };
      if (std::ranges::none_of(missed.ranking, has)) continue;
      allowed_.erase(remedy);
      report_.notes.emplace_back(FixFact{fix_facts::RemedyDropped{remedy, check.runtime}});
      return true;
    }
    return false;
  }

  void note_what_cannot_change() {
    Names lost;
    for (const auto& quantizer : scheme_.quantizers) {
      if (quantizer->lacks_original) lost.push_back(quantizer->describe({}).tensor);
    }
    if (scheme_.quantizers.empty()) {
      throw Error(
          "{} has no quantizer that fix can change{}. It takes Q/DQ pairs, dynamic quantization with MatMulInteger or "
          "ConvInteger, and MatMulNBits, outside branches and loops. In ONNX Runtime, use QuantFormat.QDQ.",
          models_.twin.path, scheme_.fixed_nodes.empty() ? "" : ", only " + listed(scheme_.fixed_nodes, 3));
    }
    if (!lost.empty()) report_.notes.emplace_back(FixFact{fix_facts::WeightsNotInOriginal{lost}});
    if (!scheme_.fixed_nodes.empty()) report_.notes.emplace_back(FixFact{fix_facts::FixedNodes{scheme_.fixed_nodes}});
  }

  Accuracy accuracy_of(const Model& model, const std::vector<std::size_t>& samples) {
    Accuracy all;
    for (const std::size_t sample : samples) all.add(yardstick_.judge(sample, yardstick_.run(model, sample, hooks_)));
    return all;
  }

  /// Puts the hardest sample that it sees first, and gives the twin's accuracy on that. It stops early only if one
  /// fails.
  Accuracy survey() {
    yardstick_.expected(fitted_[0]);
    target_ = target_for(request_.target, models_.twin, yardstick_, fitted_[0], options_.timeout);
    hooks_.sums.saturates_pairs = target_ && target_->saturates;
    Accuracy hardest;
    for (std::size_t i = 0; i < fitted_.size() && (i < kSamplesSurveyed || surveyed_.passes()); ++i) {
      report_progress("running the quantized model");
      const Accuracy one = accuracy_of(models_.twin, {fitted_[i]});
      surveyed_.add(one);
      if (i > 0 && one.strain <= hardest.strain) continue;
      hardest = one;
      std::swap(fitted_[0], fitted_[i]);
    }
    return hardest;
  }

  std::set<std::size_t> saturating() const {
    std::set<std::size_t> found;
    for (std::size_t i = 0; hooks_.sums.saturates_pairs && i < std::min(fitted_.size(), kSamplesSurveyed); ++i)
      add_saturating(scheme_, yardstick_.inputs(fitted_[i]), options_, found);
    return found;
  }

  void write(const Revision& revision, std::size_t steps, Requantization result) {
    StagedOutput output(request_.output);
    const std::string name = resolved_path(request_.output).filename().string();
    const Model written = read_model(
        write_revision(models_.twin, steps == 0 ? revision : with_uniform_groups(models_, revision), output, name));
    report_progress("verifying the written model");
    const std::vector<std::size_t>& checked = split_.held_back.empty() ? fitted_ : split_.held_back;
    result.after = accuracy_of(written, checked);
    if (!result.after.passes() && !split_.held_back.empty()) {
      held_back_miss_ = result.after.worst;
      return;
    }
    if (!result.after.passes()) {
      throw Error("the repaired model failed its last check on \"{}\", so nothing was written.",
                  result.after.worst.tensor);
    }
    result.before = steps == 0 ? result.after : accuracy_of(models_.twin, checked);
    result.given.bytes = bytes_on_disk(models_.twin);
    result.repaired.bytes = bytes_on_disk(written);
    // A runtime rounds in its own way, so even a sample that was fitted on exact may miss there.
    std::vector<std::size_t> all = fitted_;
    all.insert(all.end(), split_.held_back.begin(), split_.held_back.end());
    result.runtimes = check_on_runtimes(written, target_, yardstick_, all, options_.timeout, report_.notes);
    if (target_ && !result.runtimes.front().passes()) {
      missed_on_target_ = std::move(result);
      return;
    }
    output.commit_members();
    conclude(steps == 0 ? Cause::consistent : Cause::repaired, Outcome::written, std::move(result), request_.output);
  }

  void conclude(Cause cause, Outcome outcome, Requantization result, const std::string& path) {
    Finding finding{cause};
    NameSet seen;
    for (const QuantizerRow& row : result.ranking) {
      if (!row.remedies.empty() && !row.nodes.empty() && seen.insert(row.nodes[0]).second)
        finding.nodes.push_back(row.nodes[0]);
    }
    if (cause == Cause::repaired) finding.confirmed = true;
    if (cause == Cause::unrepairable)
      std::tie(finding.nodes, finding.tensor) = std::pair(Names{}, result.after.worst.tensor);
    FixResults results{.path = path, .trials = std::ssize(result.tried), .samples = split_.counts()};
    for (const RuntimeCheck& check : result.runtimes) {
      if (check.accuracy) results.loaded_by.push_back(check.runtime);
    }
    results.quantized = std::make_shared<const Requantization>(std::move(result));
    finding.facts.emplace_back(
        FixFact{fix_facts::Requantized{outcome, models_.original.path, models_.twin.path, path, results.quantized,
                                       results.samples, allowed_.contains(Remedy::in_float)}});
    report_.fix = std::make_shared<const FixResults>(std::move(results));
    report_.findings.push_back(std::move(finding));
  }

  const FixRequest& request_;
  const Split& split_;
  const Options& options_;
  Report& report_;
  Remedies allowed_;
  Yardstick yardstick_;
  const Models models_;
  Scheme scheme_;
  std::vector<std::size_t> fitted_;
  exact::Hooks hooks_;
  Accuracy surveyed_;
  std::optional<Target> target_;
  /// What the attempts so far have shown.
  std::optional<OutputError> held_back_miss_;
  std::optional<Requantization> missed_on_target_;
  double most_strain_ = 1;
  bool is_exhausted_ = false;
};

}  // namespace

std::vector<Sample> samples_for(const FixRequest& request, const Model& model, const Options& options, Facts& notes) {
  if (!generation::token_logits_of(model.graph)) {
    if (!request.prompts.empty() || request.max_kl || request.max_mean_kl) {
      throw Error(
          "--prompt and --max-kl are for a language model, with the input input_ids and the output logits. "
          "Give {} its samples with --input.",
          model.path);
    }
    return usable_samples(model, request.inputs, options.timeout, notes);
  }
  std::vector<Sample> samples;
  for (const std::string& prompt : request.prompts) {
    samples.push_back(sample_of(fmt::format("prompt {}", samples.size() + 1),
                                generation::encode_beside(model.path, prompt, options.timeout), model));
  }
  if (!samples.empty()) return samples;
  try {
    return usable_samples(model, request.inputs, options.timeout, notes);
  } catch (const Error&) {
    Model bare = with_graph(model, {.inputs = model.graph.inputs});
    std::erase_if(bare.graph.inputs, [](const ValueInfo& input) { return input.name != "input_ids"; });
    for (const Sample& given : gather_samples(bare, request.inputs, notes)) {
      const Tensor ids = converted(given.load(bare).at("input_ids"), DType::i64);
      if (ids.shape().empty() || ids.size() != ids.shape().back()) throw;
      samples.push_back(
          sample_of(given.name, {ids.values<std::int64_t>().begin(), ids.values<std::int64_t>().end()}, model));
    }
    return samples;
  }
}

std::optional<OutputError> repair(const FixRequest& request, const Model& original, const Model& twin,
                                  const std::vector<Sample>& samples, const Split& split, const Options& options,
                                  Report& report) {
  return Repair(request, original, twin, samples, split, options, report).run();
}

}  // namespace whydiff::requantize
