#include <fmt/core.h>

#include <array>
#include <cmath>

#include "render/wording/soak.h"

namespace whydiff::soak_facts {
namespace {

constexpr std::array kRecurrences{"once", "every", "burst", "periodic", "one-request", "irregular"};
constexpr std::array kForeignPatterns{"single", "other-output", "frozen", "lag", "own-previous", "mixed"};

/// "Every request from the 6th returns".
std::string who_returns(const WrongRequests& requests) {
  const std::string first = ordinal(requests.first);
  const std::string some =
      fmt::format("{} of {}, from the {}", with_commas(requests.count), counted(requests.total, "request"), first);
  switch (requests.recurrence) {
    case Recurrence::once: return fmt::format("The {} request returns", first);
    case Recurrence::every: return fmt::format("Every request from the {} returns", first);
    case Recurrence::burst:
      return fmt::format("Every request from the {} to the {} returns", first, ordinal(requests.last));
    case Recurrence::periodic:
      return fmt::format("Every {} request from the {} returns", ordinal(requests.period), first);
    case Recurrence::one_request:
      return fmt::format("{}, all on the {} request object, return", some, ordinal(requests.place));
    case Recurrence::irregular: break;
  }
  return some + ", return";
}

/// "the 5th's output".
std::string source_text(const WrongOutputs& fact) {
  const Source& source = fact.source;
  std::string text = source.request == 0                     ? "an output from before this stream"
                     : source.request == fact.requests.first ? "its own output"
                                                             : fmt::format("the {}'s output", ordinal(source.request));
  if (!source.model.empty()) return fmt::format("{}, of {}", text, source.model);
  return source.output.empty() ? text : fmt::format("{} \"{}\"", text, source.output);
}

std::string returned_text(const WrongOutputs& fact) {
  switch (fact.returned) {
    case Returned::single:
    case Returned::frozen: return source_text(fact);
    case Returned::other_output:
      return fact.source.model.empty() ? fmt::format("\"{}\" in its place", fact.source.output)
                                       : "an output of " + fact.source.model;
    case Returned::lag:
      return fact.lag == 1 ? "the output of the one before it"
                           : fmt::format("the output of the one {} before it", fact.lag);
    case Returned::own_previous: return "an output that the same request object gave earlier";
    case Returned::mixed: return fact.is_stale ? "an earlier request's output" : "another request's output";
    case Returned::corrupt: return "an output that is neither its own nor another request's";
    case Returned::unwritten: return "an output that was not written, or only in part";
    case Returned::missing: break;
  }
  return fmt::format("no tensor named \"{}\"", fact.output);
}

std::string pattern_text(const WrongOutputs& fact) {
  return fmt::format("{} {}.", who_returns(fact.requests), returned_text(fact));
}

const char* advice_for(const WrongOutputs& fact) {
  if (fact.returned == Returned::missing) return "Return every output of the model, under the model's name for it.";
  if (fact.returned == Returned::corrupt) {
    return "Look for memory that requests share, or that is freed too early, or report it to the runtime's "
           "maintainers.";
  }
  if (fact.returned == Returned::unwritten) {
    return "Check that your code waits for each request, and checks its status, before reading its output. If it does, "
           "report the fault to the runtime's maintainers.";
  }
  return fact.is_stale ? "Check that your code sets each request's input before starting it, and waits for it before "
                         "reading its output. If it does, report the fault to the runtime's maintainers."
                       : "Give each request buffers of its own, and pair a result with its request, not with its place "
                         "in a queue. If your code does that already, report the fault to the runtime's maintainers.";
}

}  // namespace

std::string ordinal(std::int64_t number) {
  const std::int64_t last = number / 10 % 10 == 1 ? 0 : number % 10;
  return with_commas(number) + (last == 1 ? "st" : last == 2 ? "nd" : last == 3 ? "rd" : "th");
}

void word(const WrongOutputs& fact, const Finding& /*finding*/, Wording& wording) {
  const WrongRequests& requests = fact.requests;
  Evidence& evidence = wording.evidence;
  wording.summary = pattern_text(fact);
  wording.advice = advice_for(fact);
  if (fact.has_other_models) wording.details.push_back(fmt::format("These are requests of {}.", fact.model));
  evidence.insert(evidence.end(),
                  {{"model", fact.model},
                   {"wrong_requests", requests.count},
                   {"recurrence", std::string(kRecurrences.at(static_cast<std::size_t>(requests.recurrence)))}});
  if (requests.recurrence == Recurrence::periodic) evidence.push_back({"period", requests.period});
  if (fact.returned == Returned::missing) evidence.push_back({"missing_output", fact.output});
  if (fact.returned > Returned::mixed) return;

  evidence.push_back({"pattern", std::string(kForeignPatterns.at(static_cast<std::size_t>(fact.returned)))});
  if (fact.returned == Returned::lag) evidence.push_back({"lag", fact.lag});
  if (fact.source.request > 0) evidence.push_back({"source_request", fact.source.request});
  if (!fact.source.model.empty()) evidence.push_back({"source_model", fact.source.model});
  if (!fact.source.output.empty()) evidence.push_back({"source_output", fact.source.output});
  if (fact.returned == Returned::single || fact.returned == Returned::frozen) return;
  wording.summary += fmt::format(" The {} has {}{}.", ordinal(requests.first), source_text(fact),
                                 fact.source.was_in_flight && !fact.is_stale ? ", which was in flight with it" : "");
}

void word(const WrongShape& fact, const Finding& finding, Wording& wording) {
  wording.summary += fmt::format(" In the {} its shape is {}, not {}.", ordinal(finding.request.value_or(0)),
                                 shape_text(fact.got), shape_text(fact.expected));
  wording.evidence.insert(wording.evidence.end(), {{"shape", fact.got}, {"expected_shape", fact.expected}});
}

void word(const WrongValues& fact, const Finding& finding, Wording& wording) {
  const std::string what = !fact.fill ? (fact.are_borrowed ? ", and they are those of another request's output" : "")
                           : std::isnan(*fact.fill) ? ", all NaN"
                                                    : fmt::format(", all {:g}", *fact.fill);
  wording.summary +=
      fmt::format(" In the {}, {} of {} {} wrong{}.", ordinal(finding.request.value_or(0)), with_commas(fact.count),
                  counted(fact.total, "value"), fact.count == 1 ? "is" : "are", what);
  wording.evidence.push_back({"wrong_values", fact.count});
  if (fact.fill) wording.evidence.push_back({"filled_with", *fact.fill});
  if (fact.are_borrowed) wording.evidence.push_back({"from_another_request", true});
}

void word(const AlsoDamaged& fact, const Finding& /*finding*/, Wording& wording) {
  wording.details.push_back(fmt::format("{} more, from the {}, {} blank or damaged, probably by the same fault.",
                                        with_commas(fact.count), ordinal(fact.first), fact.count == 1 ? "is" : "are"));
}

void word(const FollowsInput& fact, const Finding& /*finding*/, Wording& wording) {
  const auto& [seed, sample] = fact.origin;
  wording.details.emplace_back(
      "The same inputs are wrong every time, also one at a time in another process, so the stream is not the cause.");
  wording.evidence.push_back({"depends_only_on_input", true});
  if (seed) wording.evidence.push_back({"seed", static_cast<std::int64_t>(*seed)});
  if (sample) wording.evidence.push_back({"sample", *sample});
  wording.advice = fmt::format("Find the operator or the rounding that is to blame with `whydiff run`{}.",
                               seed     ? fmt::format(" and --seed {}", *seed)
                               : sample ? " and the sample " + *sample
                                        : "");
}

void word(const WithOneRequest& fact, const Finding& /*finding*/, Wording& wording) {
  wording.details.push_back("With one request: " + pattern_text(fact.outputs));
}

}  // namespace whydiff::soak_facts
