#include "render/wording/wording.h"

#include <algorithm>
#include <array>
#include <set>
#include <stdexcept>

#include "render/wording/families.h"

namespace whydiff {
namespace {

constexpr std::array kFamilies{word_platform_fact,   word_format_fact, word_align_fact,   word_input_fact,
                               word_runtime_fact,    word_replay_fact, word_cause_fact,   word_twin_fact,
                               word_onset_fact,      word_judge_fact,  word_compare_fact, word_reproducer_fact,
                               word_fix_fact,        word_soak_fact,   word_doctor_fact,  word_kernel_fact,
                               word_mechanism_fact,  word_flow_fact,   word_open_fact,    word_search_fact,
                               word_generation_fact, word_pytorch_fact};

void add_words(const Fact& fact, const Finding& finding, Wording& wording) {
  if (std::ranges::none_of(kFamilies, [&](const auto word) { return word(fact, finding, wording); })) {
    throw std::logic_error("a family of facts has no wording");
  }
}

}  // namespace

Wording wording_of(const Finding& finding) {
  Wording wording;
  if (finding.gap) wording.evidence.push_back({"missing", std::string(name_of(*finding.gap))});
  for (const Fact& fact : finding.facts) add_words(fact, finding, wording);
  return wording;
}

std::string sentence_of(const Fact& fact) {
  Wording wording;
  if (!fact.empty()) add_words(fact, {}, wording);
  return wording.summary;
}

Names sentences_of(const Facts& facts) {
  Names sentences;
  std::set<std::string> seen;
  for (const Fact& fact : facts) {
    if (std::string sentence = sentence_of(fact); seen.insert(sentence).second)
      sentences.push_back(std::move(sentence));
  }
  return sentences;
}

}  // namespace whydiff
