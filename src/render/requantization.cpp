#include "findings/requantization.h"

#include <fmt/core.h>

#include <algorithm>

#include "render/json_values.h"
#include "render/recipe.h"
#include "render/sections.h"
#include "render/wording/fix.h"

namespace whydiff {
namespace {

/// With the rest of the report, these fill one screen.
constexpr std::size_t kChangesListed = 8;
constexpr std::size_t kLongestRecipe = 1200;

Json accuracy_json(const Accuracy& accuracy) {
  Json object{{"passes", accuracy.passes()}, {accuracy.mean_kl ? "max_kl" : "relative_l2", number(accuracy.level)}};
  if (accuracy.mean_kl) object["mean_kl"] = number(*accuracy.mean_kl);
  object["tensor"] = accuracy.worst.tensor;
  set_unless_empty(object, "sample", accuracy.worst.sample);
  return object;
}

Json footprint_json(const Footprint& footprint) {
  return {{"bytes", footprint.bytes},
          {"work", {{"8-bit", footprint.in_8_bits}, {"16-bit", footprint.in_16_bits}, {"float", footprint.in_float}}}};
}

Json row_json(const QuantizerRow& row, bool is_kl) {
  Names remedies;
  for (const Remedy remedy : row.remedies) remedies.emplace_back(name_of(remedy));
  return {{"tensor", row.tensor},
          {"kind", name_of(row.kind)},
          {"nodes", row.nodes},
          {"share", number(row.fraction)},
          {is_kl ? "mean_kl_alone" : "relative_l2_alone", number(row.error)},
          {"measured", row.is_measured_alone},
          {"mostly", name_of(row.harm)},
          {"remedies", remedies}};
}

Json runtime_json(const RuntimeCheck& check) {
  Json object{{"spec", check.spec}, {"runtime", check.runtime}};
  object.update(check.accuracy ? accuracy_json(*check.accuracy) : Json{{"passes", false}, {"refusal", check.refusal}});
  return object;
}

}  // namespace

void add_json(const Requantization& repair, Json& fix) {
  fix.update({{"before", accuracy_json(repair.before)},
              {"after", accuracy_json(repair.after)},
              {"fitted", accuracy_json(repair.fitted)},
              {"given", footprint_json(repair.given)},
              {"repaired", footprint_json(repair.repaired)},
              {"ranking", Json::array()},
              {"tried", Json::array()},
              {"runtimes", list_of(repair.runtimes, runtime_json)},
              {"recipe", joined(recipe_of(repair), "\n")}});
  const bool is_kl = repair.after.mean_kl.has_value();
  for (const QuantizerRow& row : repair.ranking) fix["ranking"].push_back(row_json(row, is_kl));
  for (const TriedVariant& variant : repair.tried) {
    fix["tried"].push_back({{"cost", variant.cost},
                            {is_kl ? "max_kl" : "relative_l2", number(variant.level)},
                            {"chosen", variant.is_chosen}});
  }
}

void add_text(const Requantization& repair, bool is_written, const TextStyle& style, Page& page) {
  std::size_t count = 0;
  for (const QuantizerRow& row : repair.ranking) {
    if (row.remedies.empty() || (++count > kChangesListed && !style.verbose)) continue;
    if (count == 1) {
      page.end_line()
          .add(is_written ? "What changed, by its share of the error:" : "What the best attempt changed:", Tone::strong)
          .end_line();
    }
    page.paragraph(change_line(row), 2);
  }
  if (count > kChangesListed && !style.verbose)
    page.paragraph(fmt::format("and {} more, which --verbose lists.", count - kChangesListed), 2, Tone::faint);
  const Names recipe = recipe_of(repair);
  if (recipe.empty() || !is_written) return;
  page.end_line();
  if (!style.verbose && joined(recipe, "\n").size() > kLongestRecipe)
    return page.paragraph("--verbose prints these changes as settings for ONNX Runtime's quantizer.", 0, Tone::faint);
  page.add("The nearest settings for ONNX Runtime's quantizer (not tried, so check what they give):", Tone::strong)
      .end_line();
  for (const std::string& line : recipe) page.add("  " + line).end_line();
}

}  // namespace whydiff
