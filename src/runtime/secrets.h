#pragma once

#include <map>
#include <string>

#include "core/text.h"
#include "runtime/spec.h"

// A `config.` value may be a licence key or a token, and reports are sent to others. So it is a secret, unless its
// runtime documents the setting as a switch, a number or a choice.
namespace whydiff {

/// `runtime` is as a SPEC spells it, and `key` has no prefix.
bool is_harmless_setting(std::string_view runtime, std::string_view key);

/// The environment variable that stands for a secret setting: WHYDIFF_CONFIG_LICENCE_KEY for licence.key.
std::string variable_for(std::string_view key);

/// The SPEC with `$VARIABLE` in place of each secret. It need not be a valid one.
std::string shown_spec(const std::string& text);

/// A SPEC's secret settings, by their keys without the prefix.
using Secrets = std::map<std::string, std::string>;
Secrets secrets_in(const Spec& spec);
Secrets secrets_in(const std::string& text);

/// What a runtime has said, with "***" in place of each secret, or long piece of one.
std::string without_secrets(std::string text, const Secrets& secrets);

}  // namespace whydiff
