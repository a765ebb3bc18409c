#pragma once

#include <string>
#include <variant>
#include "findings/finding.h"

namespace whydiff {

constexpr std::size_t kNamesListed = 3;

struct EvidenceItem;
/// Named values for scripts, in the order given.
using Evidence = std::vector<EvidenceItem>;

struct EvidenceItem {
  std::string key;
  std::variant<bool, std::int64_t, double, std::string, Names, Shape, std::vector<Evidence>> value;
};

/// A finding in words, and the evidence that the JSON gives for it.
struct Wording {
  /// One sentence, or two.
  std::string summary;
  /// Further sentences, each backed by something measured.
  Names details;
  std::string advice;
  Evidence evidence;
  /// The command lines that the advice leads to, in order. Only `wording_in` sets them.
  Names commands;
};

/// Each of its facts adds to the wording in turn, so a later one may replace the advice of an earlier one.
Wording wording_of(const Finding& finding);
/// A fact that stands by itself, as a note does.
std::string sentence_of(const Fact& fact);
/// Without repeats.
Names sentences_of(const Facts& facts);

}  // namespace whydiff
