#include <fmt/core.h>

#include <algorithm>

#include "render/wording/families.h"
#include "render/wording/outputs.h"
#include "replay/open_facts.h"

namespace whydiff {
namespace {

using namespace open_facts;

std::string topic_of(const Reading& reading) {
  if (const auto* listed = std::get_if<Reading::Listed>(&reading.answer)) return listed->topic;
  const auto& values = std::get<Reading::Free>(reading.answer);
  return fmt::format("{} of \"{}\"", counted(values.count, "value"), values.tensor);
}

/// Exact's answer, and the side's.
std::pair<std::string, std::string> answers_of(const Reading& reading) {
  if (const auto* listed = std::get_if<Reading::Listed>(&reading.answer)) return {listed->usual, listed->taken};
  const auto& values = std::get<Reading::Free>(reading.answer);
  return {fmt::format("{:.6g}", values.usual), fmt::format("{:.6g}", values.taken)};
}

std::string words_for(const OtherReading& fact) {
  const Reading& reading = fact.reading;
  const auto [usual, taken] = answers_of(reading);
  const std::string where =
      fmt::format("At {}{}, the specification leaves open {}", reading.node,
                  fact.more > 0 ? fmt::format(" and {} more", with_commas(fact.more)) : "", topic_of(reading));
  if (std::holds_alternative<Reading::Listed>(reading.answer)) {
    return fmt::format(R"({}. The {}'s answer is "{}", and whydiff's is "{}".)", where, name_of(fact.side), taken,
                       usual);
  }
  return fmt::format("{}. For example, the {} has {} where whydiff has {}.", where, name_of(fact.side), taken, usual);
}

void word(const OtherReading& fact, Wording& wording) { wording.summary = words_for(fact); }

void word(const LeftOpen& fact, Wording& wording) {
  wording.summary =
      fmt::format("The sides differ in {} only where the specification leaves the answer open, so neither is to blame.",
                  outputs_text(fact.outputs));
  std::vector<Evidence> readings;
  for (const OtherReading& each : fact.readings) {
    wording.details.push_back(words_for(each));
    const auto [usual, taken] = answers_of(each.reading);
    readings.push_back({{"node", each.reading.node},
                        {"side", std::string(name_of(each.side))},
                        {"topic", topic_of(each.reading)},
                        {"answer", taken},
                        {"usual_answer", usual}});
  }
  for (const WrongSide side : {WrongSide::reference, WrongSide::target}) {
    if (std::ranges::count(fact.readings, side, &OtherReading::side) == 0)
      wording.details.push_back(fmt::format("The {} agrees with whydiff's float64 run there.", name_of(side)));
  }
  wording.evidence.push_back({"readings", readings});
  wording.advice =
      "Change the model or its inputs so that the result does not depend on this. Runtimes will differ here.";
}

void word(const open_facts::ModelMakesNan& fact, Wording& wording) {
  wording.summary =
      fmt::format(R"(The model itself makes NaN here, and no runtime is to blame. Both sides have it in {} of "{}".)",
                  counted(fact.count, "value"), fact.output);
  wording.advice = "Correct the model or its inputs. A common cause is a row that is fully masked with -Inf.";
}

void word(const LabelsUncompared& fact, Wording& wording) {
  wording.summary =
      fmt::format("The class labels in {} are strings, and could not be compared.", outputs_text(fact.outputs));
  wording.advice =
      "Have the target give each label as its index in the list of classes, or name the scores with --output-nodes.";
}

}  // namespace

bool word_open_fact(const Fact& fact, const Finding& /*finding*/, Wording& wording) {
  const auto add_words = [&](const auto& kind) { word(kind, wording); };
  return visit_in<OpenFact>(fact, add_words);
}

}  // namespace whydiff
