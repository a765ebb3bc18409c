#pragma once

#include <optional>
#include <string>

#include "findings/invocation.h"

namespace whydiff {

/// A command to suggest. It has no text once it is given something that a shell could not be: arrays in memory, a
/// withheld secret, or a word that a terminal would not show as it is.
class CommandLine {
 public:
  explicit CommandLine(std::string_view command) : text_("whydiff " + std::string(command)) {}

  /// These two leave out an empty value.
  CommandLine& path(const std::string& path);
  CommandLine& flag(std::string_view name, const std::string& value);

  // Each adds what the user gave, without the defaults.
  /// The model, and `--target-model`.
  CommandLine& models(const Invocation& given);
  CommandLine& reference(const Invocation& given);
  CommandLine& target(const Invocation& given);
  CommandLine& inputs(const Invocation& given);
  CommandLine& prompts(const Invocation& given);
  CommandLine& limits(const Invocation& given);
  CommandLine& resources(const Invocation& given);

  CommandLine& only_if(bool is_possible);
  std::optional<std::string> text() const { return is_possible_ ? std::optional(text_) : std::nullopt; }

 private:
  CommandLine& add(const std::string& word);
  CommandLine& number(std::string_view name, double value, double usual);

  std::string text_;
  bool is_possible_ = true;
};

/// The `run`, `compare` or `generate` that was given, without the files that it wrote.
CommandLine repeated(const std::string& command, const Invocation& given);

}  // namespace whydiff
