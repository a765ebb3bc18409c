#include "runtime/remote/via.h"

#include <algorithm>
#include <cctype>
#include <optional>

#include "core/error.h"

namespace whydiff {
namespace {

struct Word {
  std::string text;
  /// In the command, with its quotes.
  std::size_t start = 0;
  std::size_t end = 0;
};

struct Command {
  std::vector<Word> words;
  bool has_open_quote = false;
};

Command parsed(const std::string& command) {
  std::vector<Word> words;
  char quote = 0;
  for (std::size_t at = 0; at < command.size(); ++at) {
    const char letter = command[at];
    if (quote == 0 && (letter == ' ' || letter == '\t')) continue;
    if (words.empty() || words.back().end != at) words.push_back({"", at});
    words.back().end = at + 1;
    if (quote == 0 && (letter == '"' || letter == '\'')) {
      quote = letter;
    } else if (letter == quote) {
      quote = 0;
    } else {
      words.back().text += letter;
    }
  }
  return {words, quote != 0};
}

}  // namespace

Names words_of_via(const std::string& command, const std::string& text) {
  const auto [words, has_open_quote] = parsed(command);
  if (has_open_quote) throw Error("in \"{}\", a quote in via= is not closed.", text);
  if (words.empty()) throw Error("in \"{}\", via= needs a command, such as via=ssh pi@board.", text);
  Names texts(words.size());
  std::ranges::transform(words, texts.begin(), &Word::text);
  return texts;
}

bool is_plain_word(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return letter >= 0x80 || std::isalnum(letter) != 0 || std::string_view("_-./:@+").find(letter) != std::string::npos;
  };
  return !word.empty() && word[0] != '-' && std::ranges::all_of(word, is_plain);
}

std::string shown_via(const std::string& command) {
  // Where sshpass's or plink's password stands depends on their other options, so all that follows is hidden.
  for (const Word& word : parsed(command).words) {
    const std::string lower = lower_case(word.text);
    const std::size_t value = lower.find('=');
    if (word.text.starts_with("-pw") ||
        lower.substr(0, value).find(value == std::string::npos ? "sshpass" : "pass") != std::string::npos)
      return command.substr(0, word.start) + (word.text[0] == '-' ? "" : word.text.substr(0, value) + " ") + "***";
  }
  return command;
}

}  // namespace whydiff
