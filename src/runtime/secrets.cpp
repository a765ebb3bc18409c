#include "runtime/secrets.h"

#include <algorithm>
#include <cctype>

#include "runtime/remote/via.h"
#include "runtime/spec_syntax.h"

namespace whydiff {
namespace {

/// A shorter value is no credential, and hiding each "1" would leave a log unreadable.
constexpr std::size_t kShortestSecret = 4;
/// A log may cut, wrap or escape a value, so any piece of this length is hidden. Shorter ones occur by chance.
constexpr std::size_t kShortestHiddenPiece = 8;

bool is_secret(std::string_view runtime, std::string_view key, const std::string& value) {
  return !value.empty() && !is_harmless_setting(runtime, key);
}

/// `config.` is all but mistyped there: the setting follows a colon, or stands alone.
std::string shown_start(const std::string& start) {
  if (const std::size_t via = start.find("via="); via != std::string::npos) return start.substr(0, via) + "via=***";
  const std::size_t value = start.find('=', start.find(kConfigPrefix));
  return value == std::string::npos ? start : start.substr(0, value) + "=***";
}

}  // namespace

std::string variable_for(std::string_view key) {
  std::string name = "WHYDIFF_CONFIG_";
  for (const unsigned char letter : key) name += std::isalnum(letter) != 0 ? std::toupper(letter) : '_';
  return name;
}

std::string shown_spec(const std::string& text) {
  const Names segments = segments_of(text);
  const std::string runtime = text.substr(0, text.find_first_of(":,"));
  std::string shown = shown_start(segments[0]);
  for (std::size_t i = 1; i < segments.size(); ++i) {
    const auto [key, value] = cut_at('=', segments[i]);
    if (key.starts_with(kConfigPrefix)) {
      const std::string name = key.substr(kConfigPrefix.size());
      shown += "," + key + "=" + (is_secret(runtime, name, value) ? "$" + variable_for(name) : value);
    } else if (key == "via") {
      shown += ",via=" + shown_via(value);
    } else {
      shown += "," + (is_option(key) ? segments[i] : shown_key(key) + "=***");
    }
  }
  return shown;
}

Secrets secrets_in(const Spec& spec) {
  const std::string runtime = spec.text.substr(0, spec.text.find_first_of(":,"));
  Secrets secrets = spec.config;
  std::erase_if(secrets, [&](const auto& setting) { return !is_secret(runtime, setting.first, setting.second); });
  return secrets;
}

Secrets secrets_in(const std::string& text) {
  Spec spec{text};
  for (const auto& [key, value] : SpecParts(text).settings) {
    if (key.starts_with(kConfigPrefix)) spec.config[key.substr(kConfigPrefix.size())] = value;
  }
  return secrets_in(spec);
}

std::string without_secrets(std::string text, const Secrets& secrets) {
  if (secrets.empty()) return text;
  const std::string folded = lower_case(text);
  std::vector<bool> is_hidden(text.size());
  for (const auto& [key, value] : secrets) {
    const std::string secret = lower_case(value);
    const std::size_t length = std::min(secret.size(), kShortestHiddenPiece);
    for (std::size_t start = 0; length >= kShortestSecret && start + length <= secret.size(); ++start) {
      for (std::size_t at = 0; (at = folded.find(&secret[start], at, length)) != std::string::npos; ++at) {
        std::fill_n(is_hidden.begin() + at, length, true);
      }
    }
  }
  std::string shown;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (!is_hidden[i]) shown += text[i];
    if (is_hidden[i] && (i == 0 || !is_hidden[i - 1])) shown += "***";
  }
  return shown;
}

}  // namespace whydiff
