#include "render/wording/soak.h"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "render/wording/families.h"
#include "render/wording/metrics.h"
#include "render/wording/outputs.h"

namespace whydiff {
namespace {

using namespace soak_facts;
using Handling = SoakResults::Handling;

std::string doing(Activity activity, std::int64_t request) {
  constexpr std::array kVerbs{"creating", "running", "releasing"};
  return fmt::format("{} the {} request", kVerbs.at(static_cast<std::size_t>(activity)), ordinal(request));
}

void word(const Refused& fact, const Finding& finding, Wording& wording) {
  const std::string exception = fact.exception.empty() ? "an exception" : fact.exception;
  const std::string message =
      "failed while " + doing(fact.activity, fact.request) + (fact.is_runner ? fmt::format(" ({})", exception) : "");
  word_judge_fact(JudgeFact{judge_facts::WorkerFailed{fact.spec, Cause::runtime_error, message, fact.log}}, finding,
                  wording);
  if (!fact.exception.empty()) wording.evidence.push_back({"exception", fact.exception});
  if (!fact.is_runner) wording.advice = "Report it to the runtime's maintainers.";
  if (!fact.limit) return;
  const std::string most = counted(*fact.limit, "request");
  wording.summary = fmt::format("{} could be created, and no more: {}", most, wording.summary);
  wording.evidence.push_back({"created", *fact.limit});
  wording.advice = fmt::format("Create at most {}, once, and reuse them, as whydiff/request_pool.hpp does.", most);
}

void word(const InFlight& fact, const Finding& finding, Wording& wording) {
  if (fact.requests.empty()) {
    wording.summary += fmt::format(" No request was in flight, and {} had ended.", with_commas(fact.finished));
    return;
  }
  Names numbers;
  for (const std::int64_t request : fact.requests) numbers.push_back(with_commas(request));
  wording.summary += fmt::format(" It was {}{}.", doing(fact.activity, finding.request.value_or(0)),
                                 numbers.size() == 1 ? "" : "; those in flight were " + listed(numbers));
  wording.evidence.push_back({"in_flight", fact.requests});
  if (fact.is_runner && finding.cause != Cause::hang) {
    wording.advice =
        "Try another version of the runner's runtime or of its driver, and report it to their maintainers.";
  }
}

std::string amount_text(double amount, Resource resource) {
  if (resource == Resource::descriptors || resource == Resource::threads)
    return amount < 100 ? fmt::format("{:.2g}", amount) : with_commas(std::llround(amount));
  if (amount < 1e3) return fmt::format("{:.0f} bytes", amount);
  return amount < 1e6 ? fmt::format("{:.1f} kB", amount / 1e3) : fmt::format("{:.1f} MB", amount / 1e6);
}

std::string growth_text(const Leak& leak) {
  constexpr std::array kTitles{"The number of open files", "The number of threads", "Memory", "Allocated memory"};
  return fmt::format("{} grows by {} with each request, and had not levelled off after {}: from {} to {}.",
                     kTitles.at(static_cast<std::size_t>(leak.resource)), amount_text(leak.per_request, leak.resource),
                     counted(leak.requests, "request"), amount_text(leak.at_start, leak.resource),
                     amount_text(leak.at_end, leak.resource));
}

void word(const Leak& fact, const Finding& /*finding*/, Wording& wording) {
  constexpr std::array kKeys{"descriptors", "threads", "memory", "allocated-memory"};
  wording.summary = growth_text(fact);
  wording.evidence = {{"resource", std::string(kKeys.at(static_cast<std::size_t>(fact.resource)))},
                      {"per_request", fact.per_request},
                      {"growth", fact.at_end - fact.at_start},
                      {"requests", fact.requests}};
  if (fact.was_stopped) {
    wording.details.emplace_back("The stream was stopped there, at the limit that --max-growth sets.");
    wording.evidence.push_back({"stopped_at_max_growth", true});
  }
  wording.details.emplace_back("A leak does that, but so does a cache that needs more requests to fill.");
  wording.advice = fmt::format(
      "To tell which, raise {}: a cache levels off. If it keeps growing, look for what each request leaves behind, or "
      "report it to the runtime's maintainers.",
      fact.was_stopped ? "--max-growth" : "--iterations");
}

void word(const AlsoGrew& fact, const Finding& /*finding*/, Wording& wording) {
  wording.details.push_back("Also seen: " + growth_text(fact.growth));
}

std::string changed_flags(const Handling& handling, const Handling& from) {
  Names flags;
  if (handling.requests != from.requests) flags.push_back(fmt::format("--requests {}", handling.requests));
  if (handling.fresh != from.fresh) flags.push_back(fmt::format("--policy {}", handling.policy()));
  return joined(flags, " ");
}

std::string handling_text(const Handling& handling) {
  if (!handling.fresh)
    return handling.requests == 1 ? "create one request at the start, and reuse it for every input"
                                  : fmt::format("create {} requests at the start, and reuse them", handling.requests);
  return fmt::format("create a new request for each input, {} at a time",
                     handling.requests == 1 ? "one" : std::to_string(handling.requests));
}

void word(const Retries& fact, const Finding& /*finding*/, Wording& wording) {
  Names cures;
  Names unproven;
  for (const SoakResults::Retry& retry : fact.retries) {
    if (retry.cured && cures.empty())
      wording.advice = fmt::format("In your application, {}. {}", handling_text(retry.handling), wording.advice);
    if (!retry.cause) (retry.cured ? cures : unproven).push_back(changed_flags(retry.handling, fact.handling));
  }
  wording.evidence.push_back({"cured_by", cures});
  const std::string recurrence = fmt::format("Without a change it came back in {} of {}", fact.control.recurrences,
                                             counted(fact.control.streams, "further stream"));
  if (!cures.empty()) {
    wording.details.push_back(
        fmt::format("Cured by {}. {}, and with it in none.", joined(cures, ", and by "), recurrence));
  } else if (!unproven.empty()) {
    wording.details.push_back(fmt::format(
        "No cure is known. It did not show with {}, but that may be chance. {}.", joined(unproven, " or with "),
        fact.control.streams > 0 ? recurrence : "The further streams were too short to tell"));
    wording.advice = "Soak for longer, with and without that change, to see how often it shows. " + wording.advice;
  } else if (!fact.retries.empty()) {
    wording.details.emplace_back("No other way of using requests cured it.");
  }
  if (!fact.has_policies)
    wording.details.emplace_back(
        "The runner has no new_request(), so creating a request for each input could not be tried.");
}

void place_in_baseline(std::int64_t call, Wording& wording) {
  wording.summary =
      fmt::format("In the {} call before the stream, when each input is run alone, {}", ordinal(call), wording.summary);
  wording.details.emplace_back("The stream that followed had no fault, so it comes and goes.");
  wording.evidence.push_back({"only_in_baseline", true});
}

void word(const BaselineFailed& fact, const Finding& finding, Wording& wording) {
  word_judge_fact(JudgeFact{fact.failure}, finding, wording);
  place_in_baseline(fact.call, wording);
}

void word(const BaselineWrong& fact, const Finding& finding, Wording& wording) {
  wording.summary = fmt::format("{} gave {} output.", fact.spec,
                                finding.cause == Cause::stale_output ? "another input's" : "a wrong");
  wording.evidence = {{"model", fact.model}, {"cured_by", Names{}}};
  wording.advice = "Soak for longer to see how often it shows, and report it to the runtime's maintainers.";
  place_in_baseline(fact.call, wording);
}

void word(const BaselineInaccurate& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "Even run one at a time, some outputs of {} are inaccurate ({}). The stream was allowed the same error. `whydiff "
      "run` judges "
      "whether rounding explains that.",
      fact.model, error_text(fact.metrics));
}

void word(const BaselineReplaced& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "Even run one at a time, {} gave a wrong output or none for {}, first in the {} call. The stream was checked "
      "against the reference's outputs for those.",
      fact.model, counted(fact.calls.size(), "input"), ordinal(fact.calls.at(0)));
}

void word(const StayedRight& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("Every output of {} was right for its input{}.", counted(fact.requests, "request"),
                                fact.could_show_leak ? ", and no leak showed" : ". That is too few to show a leak");
  wording.advice =
      "If the application still goes wrong, soak with its own --requests and --policy, for as long as it runs.";
}

void word(const UnsettledGrowth& fact, const Finding& /*finding*/, Wording& wording) {
  const std::string length = counted(fact.requests, "request");
  if (!fact.needed) {
    wording.summary =
        fmt::format("Memory passed --max-growth after {}, though not steadily, and the stream was stopped.", length);
    wording.evidence.push_back({"stopped_at_max_growth", true});
    wording.advice = "Raise --max-growth.";
    return;
  }
  wording.summary = fmt::format(
      "Memory or handles were still growing steadily after {}, which is too few to tell a leak from a cache.", length);
  wording.advice = fmt::format("Soak with --iterations {}.", *fact.needed);
}

void word(const UncheckedOutputs& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("The {} of {} could not be checked, being random or not a numeric tensor.",
                                outputs_text(fact.outputs), fact.model);
  wording.advice = "Export the model in inference mode, with only tensors as its outputs.";
}

void word(const AlikeInputs& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      fact.used == 1
          ? fmt::format(
                "The inputs give {} outputs too alike to tell apart, so a stale or swapped one would go unseen.",
                fact.model)
          : fmt::format("{} of the inputs of {} gave outputs too alike to tell from another's, so {} were used.",
                        fact.dropped, fact.model, fact.used);
  wording.advice = "Give inputs that lead to different outputs, as a folder of samples, with --input.";
}

void word(const UnvaryingOutputs& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      fmt::format("In the {}, all inputs give values too alike to show a stale one.", outputs_text(fact.outputs));
}

void word(const LongerStream& fact, const Finding& /*finding*/, Wording& wording) {
  constexpr std::array kOutcomes{"which the findings describe", "in which they grew by too little to call it a leak",
                                 "in which they levelled off"};
  wording.summary =
      fmt::format("Memory or handles were still growing at the end, so a stream of {} was run, {}.",
                  counted(fact.requests, "request"), kOutcomes.at(static_cast<std::size_t>(fact.outcome)));
}

void word(const ThroughputHint& /*fact*/, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      "OpenVINO was given PERFORMANCE_HINT=THROUGHPUT, so that requests run side by side. config.PERFORMANCE_HINT "
      "overrides that.";
}

void word(const NoRequests& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      fmt::format("The runner has no new_request(), so {}",
                  fact.asked_for_fresh ? "--policy fresh changes nothing."
                                       : "it got one call at a time. --requests N calls it from N threads.");
}

void word(const RotatedInput& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format(
      "--input holds one sample, so the others have the values of \"{}\" rotated. A folder of samples is used as it "
      "is.",
      fact.input);
}

void word(const FewerSamples& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary = fmt::format("Only the first {} of the {} samples are used.", fact.used, with_commas(fact.given));
}

void word(const Rebatched& fact, const Finding& /*finding*/, Wording& wording) {
  wording.summary =
      fmt::format("{} declares a batch of 1, so a copy that declares {} was run.", fact.model, fact.batch);
}

}  // namespace

bool word_soak_fact(const Fact& fact, const Finding& finding, Wording& wording) {
  return visit_in<SoakFact>(fact, [&](const auto& kind) { word(kind, finding, wording); });
}

}  // namespace whydiff
