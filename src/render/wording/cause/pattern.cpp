#include <fmt/core.h>

#include <array>

#include "render/wording/cause/kinds.h"
#include "render/wording/mechanism.h"
#include "render/wording/region.h"

namespace whydiff::cause_facts {
namespace {

using Kind = Pattern::Kind;

std::string plain_text(const decltype(Pattern::value)& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* number = std::get_if<std::int64_t>(&value)) return std::to_string(*number);
  if (const auto* real = std::get_if<double>(&value)) return fmt::format("{:g}", *real);
  Names parts;
  for (const std::int64_t number : std::get<Shape>(value)) parts.push_back(std::to_string(number));
  return fmt::format("[{}]", joined(parts, ", "));
}

std::string value_text(const Pattern& pattern) { return plain_text(pattern.value); }

/// Its name in the JSON, and in a sentence.
std::pair<const char*, const char*> words_for(Pattern::Rounding rounding) {
  constexpr std::array<std::pair<const char*, const char*>, 7> kWords{{{"ties-away", "with ties away from zero"},
                                                                       {"ties-up", "with ties upward"},
                                                                       {"ties-to-odd", "with ties to odd"},
                                                                       {"nearest", "to the nearest"},
                                                                       {"toward-zero", "toward zero"},
                                                                       {"down", "down"},
                                                                       {"up", "up"}}};
  return kWords.at(static_cast<std::size_t>(rounding));
}

Names misread_inputs(const Pattern& pattern) {
  Names names{pattern.name};
  names.insert(names.end(), pattern.companions.begin(), pattern.companions.end());
  return names;
}

}  // namespace

std::string pattern_text(const Pattern& pattern, bool is_group) {
  const auto matches = [&](const std::string& change) {
    return fmt::format("The result matches {}{}.", change, is_group ? " at " + pattern.node : "");
  };
  switch (pattern.kind) {
    case Kind::zeros:
    case Kind::constant: return fmt::format("Every wrong value is {}.", value_text(pattern));
    case Kind::constant_factor:
      return fmt::format(fmt::runtime(pattern.node.empty() ? "Every value is {} times the right one."
                                                           : "It is as if {1} gave {0} times the right values."),
                         factor_text(std::get<double>(pattern.value)), pattern.node);
    case Kind::lost_term:
      return fmt::format(
          "The error is about {:.2g}% of the result. It looks like a lost term, a wrong bias or a wrong channel.",
          100 * std::get<double>(pattern.value));
    case Kind::constant_offset: return fmt::format("Every value is off by {:.5g}.", std::get<double>(pattern.value));
    case Kind::offset_per_channel:
      return fmt::format("The error is one offset for each position along axis {}, as from a wrong or lost bias.",
                         value_text(pattern));
    case Kind::permutation:
      return pattern.reading ? fmt::format("It is the right result, {}.", misreading_text(*pattern.reading))
                             : "The right values are there, in the wrong places.";
    case Kind::misread_input:
      return matches(fmt::format("its input{} \"{}\" {}", pattern.companions.empty() ? "" : "s",
                                 joined(misread_inputs(pattern), "\" and \""), misreading_text(*pattern.reading)));
    case Kind::ignored_attribute:
      return fmt::format("Its attribute {} is ignored. {}", pattern.name, matches("the operator without it"));
    case Kind::other_rounding:
      if (!pattern.node.empty()) return matches(fmt::format("rounding {}", words_for(pattern.rounding).second));
      return fmt::format("Each is the right value as a whole number, rounded {}.", words_for(pattern.rounding).second);
    case Kind::through_float:
      return fmt::format("Each has only the digits that {0} holds, as if the integers were computed in {0}.",
                         pattern.name);
    case Kind::padded: return fmt::format("It is the right result, padded with {}.", value_text(pattern));
    case Kind::late_cap:
      return matches(fmt::format("scores that are capped after the mask \"{}\" is added, which lets masked keys in",
                                 pattern.name));
    case Kind::cut_short: return "It is the start of the right result.";
    case Kind::narrowed_integers: return "Every wrong value needs more than 32 bits, and came back within 32.";
    case Kind::wrong_attribute: {
      const auto* fitted = std::get_if<double>(&pattern.value);
      return matches(fmt::format("attribute {} = {}{}", pattern.name, value_text(pattern),
                                 fitted != nullptr && *fitted == 0 ? ", or a value too small to tell from 0" : "")) +
             (pattern.asked ? fmt::format(" The model asks for {}.", plain_text(*pattern.asked))
                            : " The model leaves it at its default.");
    }
    case Kind::omitted_input:
      return fmt::format("Its input \"{}\" is ignored. {}", pattern.name, matches("the operator without it"));
    case Kind::other_operator: return matches("the operator " + pattern.name);
    case Kind::saturated_pairs:
      return "The result matches 8-bit products that are added in pairs and saturate at 16 bits, as on x86 without "
             "VNNI.";
  }
  return "";
}

void add_pattern(const Pattern& pattern, Evidence& evidence) {
  constexpr std::array kNames{"zeros",
                              "constant",
                              "constant-factor",
                              "constant-offset",
                              "offset-per-channel",
                              "permutation",
                              "narrowed-integers",
                              "wrong-attribute",
                              "omitted-input",
                              "other-operator",
                              "saturated-pairs",
                              "lost-term",
                              "ignored-attribute",
                              "misread-input",
                              "other-rounding",
                              "through-float",
                              "padded",
                              "cut-short",
                              "late-cap"};
  evidence.push_back({"pattern", std::string(kNames.at(static_cast<std::size_t>(pattern.kind)))});
  switch (pattern.kind) {
    case Kind::constant_factor: evidence.push_back({"factor", std::get<double>(pattern.value)}); break;
    case Kind::constant_offset: evidence.push_back({"offset", std::get<double>(pattern.value)}); break;
    case Kind::wrong_attribute:
      evidence.insert(evidence.end(), {{"attribute", pattern.name}, {"value", value_text(pattern)}});
      if (pattern.asked) evidence.push_back({"model_value", plain_text(*pattern.asked)});
      break;
    case Kind::omitted_input: evidence.push_back({"omitted_input", pattern.name}); break;
    case Kind::other_operator: evidence.push_back({"operator", pattern.name}); break;
    case Kind::ignored_attribute: evidence.push_back({"attribute", pattern.name}); break;
    case Kind::misread_input: evidence.push_back({"misread_inputs", misread_inputs(pattern)}); break;
    case Kind::other_rounding: evidence.push_back({"rounding", std::string(words_for(pattern.rounding).first)}); break;
    default: break;
  }
  if (pattern.reading) add_misreading(*pattern.reading, evidence);
  if (!pattern.node.empty()) evidence.push_back({"matching_node", pattern.node});
}

}  // namespace whydiff::cause_facts
