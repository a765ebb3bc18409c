#pragma once

#include "core/text.h"
#include "runtime/spec.h"

// The SPEC keys `via=COMMAND` and `workers=FOLDER`.
namespace whydiff {

/// The command's words. Quotes keep spaces in one, and nothing else is special, since no shell is run. Throws, naming
/// the SPEC `text`, if there are none or a quote is left open.
Names words_of_via(const std::string& command, const std::string& text);

/// Whether it means the same with and without a shell, which `ssh` uses and `env` does not.
bool is_plain_word(const std::string& word);

/// Without a password that it gives to `sshpass`.
std::string shown_via(const std::string& command);

}  // namespace whydiff
