#include <fmt/core.h>

#include "inputs/facts.h"
#include "render/wording/families.h"

namespace whydiff {
namespace {

using namespace input_facts;

std::string list_text(const Names& texts, std::string_view otherwise) {
  return texts.empty() ? std::string(otherwise) : texts.size() == 1 ? texts[0] : "[" + joined(texts, ", ") + "]";
}

void word(const MadeUp& fact, Wording& wording) {
  Names inputs;
  for (const auto& [name, shape] : fact.inputs) inputs.push_back(fmt::format("{} {}", name, shape_text(shape)));
  wording.summary =
      fmt::format("The inputs are made up, with seed {} ({}). Real ones, given with --input, may show more.", fact.seed,
                  listed(inputs, 4));
}

void word(const KeptInDomain& fact, Wording& wording) {
  wording.summary = fmt::format(
      "The input \"{}\" lies between {:g} and {:g}, since other values are invalid for an operator that reads it.",
      fact.input, fact.low, fact.high);
}

/// Its name in the JSON, and what its inputs have.
std::pair<std::string, std::string> words_for(Purpose purpose) {
  switch (purpose) {
    case Purpose::right_padded: return {"right-padding", "padding on the right"};
    case Purpose::left_padded: return {"left-padding", "padding on the left"};
    case Purpose::all_masked: return {"masked-row", "a fully masked row"};
    case Purpose::odd_sizes: return {"odd-sizes", "odd sizes"};
    case Purpose::one_step: return {"one-step", "a single step"};
    case Purpose::unit_sizes: return {"unit-sizes", "sizes of 1"};
    case Purpose::other_branch: return {"other-branch", "an empty cache or the opposite flags"};
    case Purpose::large: return {"large", fmt::format("values {:g} times as large", made_up::kLargeFactor)};
    case Purpose::huge: return {"huge", fmt::format("values {:g} times as large", made_up::kHugeFactor)};
    case Purpose::tiny: return {"tiny", fmt::format("values {:g} times smaller", 1 / made_up::kTinyFactor)};
    case Purpose::offset: return {"offset", fmt::format("a common offset of {:g}", made_up::kOffset)};
    case Purpose::ties: return {"ties", "ties (multiples of 0.5)"};
    case Purpose::zeros: return {"zeros", "rows of zeros"};
    case Purpose::negative: return {"negative", "negative values"};
    case Purpose::small_integers: return {"small-integers", "integers other than 1"};
    case Purpose::large_integers: return {"large-integers", "large integers"};
    case Purpose::ordinary: break;
  }
  return {"ordinary", "ordinary values"};
}

std::string purposes_text(const std::vector<Purpose>& purposes) {
  Names names;
  for (const Purpose purpose : purposes) names.push_back(words_for(purpose).second);
  return joined(names, "; ");
}

void word(const UnusualTried& fact, Wording& wording) {
  Names sentences;
  if (!fact.agreeing.empty()) {
    sentences.push_back(fmt::format("The outputs also agree on {} with edge cases: {}.",
                                    counted(std::ssize(fact.agreeing), "made-up input"), purposes_text(fact.agreeing)));
  }
  if (!fact.unproven.empty()) {
    sentences.push_back(fmt::format(
        "The outputs differ on these edge cases, but no operator was shown to be wrong, so they do not count: {}.",
        purposes_text(fact.unproven)));
  }
  if (fact.left_out > 0) sentences.push_back(fmt::format("{} more would have taken too long.", fact.left_out));
  wording.summary = joined(sentences, " ");
}

void word(const NeedsUnusual& fact, Wording& wording) {
  const auto [name, text] = words_for(fact.purpose);
  wording.details.push_back(fmt::format("This shows only with unusual inputs: {}, in {}. Ordinary made-up values pass.",
                                        text, listed(fact.inputs, 3)));
  wording.evidence.insert(wording.evidence.end(), {{"unusual_sample", name}, {"unusual_inputs", fact.inputs}});
}

void word(const ImageRead& fact, Wording& wording) {
  using enum ImageRead::Colours;
  const auto& size = fact.resized_to;
  const std::string resizing = size ? fmt::format("resized to {} by {} and ", size->columns, size->rows) : "";
  const std::string_view colours = fact.colours == grey ? "grey" : fact.colours == bgr ? "BGR" : "RGB";
  const bool is_default = fact.mean.empty() && fact.scale.empty();
  wording.summary =
      fmt::format("For the input \"{}\", {} was {}read as {}, with the values (pixel - {}) * {}.{}", fact.input,
                  fact.path, resizing, colours, list_text(fact.mean, "0"), list_text(fact.scale, "1"),
                  is_default ? " --mean, --scale and --channel-order change that." : "");
}

}  // namespace

bool word_input_fact(const Fact& fact, const Finding& /*finding*/, Wording& wording) {
  return visit_in<InputFact>(fact, [&](const auto& kind) { word(kind, wording); });
}

}  // namespace whydiff
