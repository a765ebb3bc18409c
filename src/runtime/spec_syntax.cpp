#include "runtime/spec_syntax.h"

#include <algorithm>
#include <tuple>

#include "core/error.h"
#include "platform/system.h"
#include "runtime/emulation.h"
#include "runtime/secrets.h"

namespace whydiff {
namespace {

/// Longer than any mistyped option.
constexpr std::size_t kLongestShownKey = 24;

}  // namespace

Names segments_of(const std::string& text) {
  Names segments;
  for (const std::string& part : split(text, ',')) {
    if (segments.empty() || part.find('=') != std::string::npos) {
      segments.push_back(part);
    } else {
      segments.back().append(",").append(part);
    }
  }
  return segments;
}

bool is_option(const std::string& key) {
  const Names options = split(
      "lib plugin opt threads reuse precision python via workers contract fast-math denormals options index", ' ');
  return std::ranges::count(options, key) > 0 || std::ranges::count(emulator_keys(), key) > 0;
}

std::string shown_key(const std::string& key) {
  const bool is_word = key.find_first_not_of("abcdefghijklmnopqrstuvwxyz._- ") == std::string::npos;
  return is_word && key.size() <= kLongestShownKey ? key : "***";
}

SpecParts::SpecParts(const std::string& spec) : text(shown_spec(spec)) {
  const Names segments = segments_of(spec);
  if (!text.starts_with(segments[0])) throw Error("in \"{}\", a comma must come before each setting.", text);
  std::tie(runtime, device) = cut_at(':', segments[0]);
  for (std::size_t i = 1; i < segments.size(); ++i) {
    auto& [key, value] = settings.emplace_back(cut_at('=', segments[i]));
    if (!key.starts_with(kConfigPrefix)) continue;
    const std::string variable = variable_for(key.substr(kConfigPrefix.size()));
    if (value != "$" + variable) continue;
    const std::optional<std::string> given = find_variable(variable);
    if (!given) throw Error("in \"{}\", {} is not set. Set it, or give the value itself.", text, variable);
    value = *given;
  }
}

void SpecParts::require_one_of(std::string_view what, const std::string& value, const Names& allowed) const {
  if (std::ranges::find(allowed, value) != allowed.end()) return;
  throw Error("in \"{}\", {} cannot be \"{}\". Use one of: {}.", text, what, value, joined(allowed, ", "));
}

void SpecParts::require_small_number(std::string_view what, const std::string& value) const {
  if (!value.empty() && value.size() <= 4 && value.find_first_not_of("0123456789") == value.npos) return;
  throw Error("in \"{}\", {} must be a whole number.", text, what);
}

}  // namespace whydiff
