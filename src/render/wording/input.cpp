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
  wording.summary =
      fmt::format("The input \"{}\" lies between {:g} and {:g}, as normal values leave an operator's domain.",
                  fact.input, fact.low, fact.high);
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
