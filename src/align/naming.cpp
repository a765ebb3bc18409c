#include "align/naming.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "align/words.h"

namespace whydiff::align {
namespace {

/// As in "_ort_cuda_fp16".
constexpr std::size_t kMaxSharedWords = 3;
constexpr std::array<std::string_view, 12> kCounterWords{"out", "output", "tensor", "node", "op", "dump",
                                                         "idx", "index",  "id",     "seq",  "t",  "n"};

/// A name's first number, where it stands as a counter would.
struct Lead {
  std::size_t entry;
  std::int64_t number;
  /// The span of the number and of the word that introduces it.
  std::size_t begin;
  std::size_t end;
  /// Padded with zeros or set off by "__", as a layer's own number seldom is.
  bool formatted;
  /// Whether all the words before it are expected there.
  bool familiar;
  bool has_counter_word;
};

std::optional<Lead> lead_of(std::size_t entry, std::string_view name) {
  // "fp16_0007_conv" starts with a device, not with the counter 16.
  std::size_t digits = name.find_first_of(kDigits);
  if (digits != std::string_view::npos && digits > 0 && !is_separator(name[digits - 1])) {
    const auto begin = std::find_if(name.rend() - digits, name.rend(), is_separator).base();
    const auto end = std::find_if(name.begin() + digits, name.end(), is_separator);
    if (is_device_word({begin, end})) digits = name.find_first_of(kDigits, end - name.begin());
  }
  if (digits == std::string_view::npos) return std::nullopt;
  const std::size_t end = std::min(name.find_first_not_of(kDigits, digits), name.size());
  const std::optional<std::int64_t> number = number_from(name.substr(digits, end - digits));
  std::vector<std::string_view> words = words_of(name.substr(0, digits));
  if (!number || words.size() > 2 || (end < name.size() && !is_separator(name[end]))) return std::nullopt;

  Lead lead{entry, *number, digits, end, (end - digits > 2 && name[digits] == '0') || name.substr(end, 2) == "__"};
  if (!words.empty() && !is_device_word(words.back())) {
    lead.begin = words.back().data() - name.data();
    lead.has_counter_word = std::ranges::find(kCounterWords, lower_case(words.back())) != kCounterWords.end();
    if (lead.has_counter_word) words.pop_back();
  }
  lead.familiar = std::ranges::all_of(words, is_device_word);
  return lead;
}

/// Whether numbers that follow the same text count a dump's tensors, unlike those of "0.conv, 0.bn, 1.conv".
bool are_counters(const std::vector<Lead>& leads, std::size_t all_leads) {
  const bool formatted = std::ranges::any_of(leads, &Lead::formatted);
  const bool familiar = leads[0].familiar;
  if (leads[0].has_counter_word ? familiar || formatted : familiar && formatted) return true;
  if (!(familiar || formatted) || 2 * leads.size() <= all_leads) return false;
  std::unordered_set<std::int64_t> distinct;
  for (const Lead& lead : leads) distinct.insert(lead.number);
  // The outputs of one node may share a number.
  return 4 * distinct.size() >= 3 * leads.size();
}

/// Removes and returns the word at one end, and the separators on both sides of it.
std::string_view take_word(std::string_view& text, bool from_end) {
  const auto take = [&](bool separators) {
    std::size_t length = 0;
    while (length < text.size() && is_separator(text[from_end ? text.size() - 1 - length : length]) == separators) {
      ++length;
    }
    const std::string_view taken = text.substr(from_end ? text.size() - length : 0, length);
    text = text.substr(from_end ? 0 : length, text.size() - length);
    return taken;
  };
  take(true);
  const std::string_view word = take(false);
  take(true);
  return word;
}

std::string_view without(std::string_view text, const Names& words, std::size_t count, bool from_end) {
  for (std::size_t i = 0; i < count; ++i) {
    std::string_view rest = text;
    if (take_word(rest, from_end) != words[i]) break;
    text = rest;
  }
  return text;
}

}  // namespace

Naming::Naming(const TensorSource& source) : source_(source), names_(source.entries.size()) {
  const bool indexed = std::ranges::any_of(source.entries, [](const TensorEntry& e) { return e.index.has_value(); });
  for (std::size_t i = 0; i < size(); ++i) {
    names_[i].is_true = source.true_names && (source.ordered || !indexed || source.entries[i].index.has_value());
    names_[i].whole = source.entries[i].name;
  }
  find_timestamps();
  drop_shapes();
  for (Name& name : names_) name.uncounted = name.whole;
  find_counters();
  suffix_ = shared_words(true);
  prefix_ = shared_words(false);
}

void Naming::find_timestamps() {
  for (std::size_t i = 0; i < size(); ++i) {
    const std::string_view name = source_.entries[i].name;
    const std::string_view time = is_true(i) ? std::string_view() : timestamp_in(name);
    if (time.empty() || time.size() == name.size()) continue;
    const std::size_t at = time.data() - name.data();
    names_[i].time = time;
    names_[i].whole.erase(at > 0 && is_separator(name[at - 1]) ? at - 1 : at,
                          time.size() + (at == 0 || is_separator(name[at - 1])));
  }
}

/// In a few names only, "1x7" is a kernel's size.
void Naming::drop_shapes() {
  const auto has_shape = [](const Name& name) { return !name.is_true && without_shape(name.whole) != name.whole; };
  has_shapes_ = 2 * std::ranges::count_if(names_, has_shape) > std::ssize(names_);
  if (!has_shapes_) return;
  for (Name& name : names_) {
    if (!name.is_true) name.whole.resize(without_shape(name.whole).size());
  }
}

void Naming::find_counters() {
  std::map<std::string_view, std::vector<Lead>> leads_after;
  std::size_t all_leads = 0;
  for (std::size_t i = 0; i < size(); ++i) {
    const std::string_view name = names_[i].whole;
    const std::optional<Lead> lead = is_true(i) ? std::nullopt : lead_of(i, name);
    if (!lead) continue;
    leads_after[name.substr(0, name.find_last_not_of(kDigits, lead->end - 1) + 1)].push_back(*lead);
    ++all_leads;
  }
  for (const auto& [text, leads] : leads_after) {
    if (!are_counters(leads, all_leads)) continue;
    for (const Lead& lead : leads) {
      Name& name = names_[lead.entry];
      const auto rest = std::find_if_not(name.uncounted.begin() + lead.end, name.uncounted.end(), is_separator);
      name.counter = lead.number;
      name.counter_text = name.uncounted.substr(lead.begin, lead.end - lead.begin);
      name.uncounted.erase(name.uncounted.begin() + lead.begin, rest);
    }
  }
}

Names Naming::shared_words(bool from_end) const {
  std::vector<std::string_view> texts;
  std::size_t voters = 0;
  for (const Name& name : names_) {
    if (name.is_true) continue;
    texts.push_back(name.uncounted);
    // Inputs are often saved by other code, with no device in their names.
    voters += !says_input(name.uncounted);
  }
  Names shared;
  while (shared.size() < kMaxSharedWords && !texts.empty()) {
    std::unordered_map<std::string_view, std::vector<std::string_view>> rests;
    for (std::string_view text : texts) {
      const std::string_view word = take_word(text, from_end);
      rests[word].push_back(text);
    }
    const auto most = std::ranges::max_element(
        rests, {}, [](const auto& word) { return std::pair(word.second.size(), is_device_word(word.first)); });
    if (most->first.empty() || 2 * most->second.size() <= voters) break;
    // What "conv_input_0" holds is not the result of "conv".
    if (from_end && most->first == "input") break;
    shared.emplace_back(most->first);
    texts = std::move(most->second);
  }
  return shared;
}

bool Naming::has_counters() const {
  return std::ranges::any_of(names_, [](const Name& name) { return name.counter.has_value(); });
}

std::optional<std::int64_t> Naming::number(std::size_t entry) const {
  return source_.entries[entry].index ? source_.entries[entry].index : names_[entry].counter;
}

Stem Naming::stem(std::size_t entry, const Trim& trim) const {
  const Name& name = names_[entry];
  const std::string& whole = name.whole;
  if (name.is_true) return {whole};
  const std::string_view ended = without(trim.counter ? name.uncounted : whole, suffix_, trim.suffix, true);
  const std::string_view text = without(ended, prefix_, trim.prefix, false);
  if (!text.empty()) return {std::string(text), name.counter && text == name.counter_text && !trim.counter};
  return name.counter ? Stem{name.counter_text, true} : Stem{ended.empty() ? whole : std::string(ended)};
}

std::vector<Trim> Naming::trims() const {
  std::vector<Trim> all;
  for (std::size_t prefix = 0; prefix <= prefix_.size(); ++prefix) {
    for (std::size_t suffix = 0; suffix <= suffix_.size(); ++suffix) all.push_back({true, prefix, suffix});
  }
  std::ranges::stable_sort(all, {}, [](const Trim& trim) { return trim.prefix + trim.suffix; });
  return all;
}

align_facts::SharedWords Naming::removed_by(const Trim& trim) const {
  return {joined({prefix_.begin(), prefix_.begin() + trim.prefix}, "_"),
          joined({suffix_.rend() - trim.suffix, suffix_.rend()}, "_")};
}

}  // namespace whydiff::align
