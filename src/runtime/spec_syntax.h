#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/text.h"

namespace whydiff {

constexpr std::string_view kConfigPrefix = "config.";

/// Splits at commas. A segment with no `=` continues the one before it, so that device lists and paths may hold them.
Names segments_of(const std::string& text);
/// Whether any runtime has this key, `config.KEY` aside.
bool is_option(const std::string& key);
/// An unknown key as a message may quote it: it could be part of a secret that holds a comma.
std::string shown_key(const std::string& key);

/// The parts of `runtime[:device][,key=value...]`, whatever the runtime.
struct SpecParts {
  /// A setting whose value is its own `$VARIABLE` is read from the environment.
  explicit SpecParts(const std::string& spec);

  void require_one_of(std::string_view what, const std::string& value, const Names& allowed) const;
  void require_small_number(std::string_view what, const std::string& value) const;

  /// Without its secrets.
  std::string text;
  std::string runtime;
  std::string device;
  /// Keys and values, in order.
  std::vector<std::pair<std::string, std::string>> settings;
};

}  // namespace whydiff
