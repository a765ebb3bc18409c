#include "align/pairing.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_set>

#include "align/columns.h"
#include "align/device_words.h"
#include "align/order.h"
#include "align/words.h"
#include "core/error.h"
#include "formats/kind.h"

namespace whydiff {
namespace align {
namespace {

bool is_lone_file(const TensorSource& source) {
  return source.entries.size() == 1 && source.entries[0].origin == source.label;
}

bool records_outputs(const Side& side) {
  return std::ranges::count(side.naming.source().entries, Role::output, &TensorEntry::role) > 0;
}

template <typename Predicate>
Names unmatched_names(const Side& side, Predicate wanted) {
  Names names;
  for (std::size_t i = 0; i < side.stems.size(); ++i) {
    if (!side.is_matched(i) && wanted(i)) names.push_back(side.entry(i).name);
  }
  return names;
}

/// The entries that come last, if their order is known.
std::set<std::size_t> last_entries(const Side& side) {
  Selection dumped{side, std::vector<std::size_t>(side.stems.size())};
  std::iota(dumped.entries.begin(), dumped.entries.end(), 0);
  std::optional<Ranks> ranks = execution_ranks({dumped});
  if (!ranks && !side.naming.source().ordered) {
    // A stray file must not hide the order of the rest.
    std::unordered_set<std::string> patterns;
    for (const std::size_t i : dumped.entries) {
      if (side.is_matched(i)) patterns.insert(pattern_of(side.stems[i].text));
    }
    std::erase_if(dumped.entries, [&](std::size_t i) {
      return !side.naming.number(i) && !patterns.contains(pattern_of(side.stems[i].text));
    });
    ranks = execution_ranks({dumped});
  }
  std::set<std::size_t> last;
  if (!ranks || ranks->empty()) return last;
  const std::int64_t highest = std::ranges::max(*ranks);
  for (std::size_t i = 0; i < ranks->size(); ++i) {
    if ((*ranks)[i] == highest) last.insert(dumped.entries[i]);
  }
  return last;
}

/// Those with no partner, among the entries that are or may be outputs.
Names unmatched_outputs(const Side& reference, const Side& target, const Pairing& pairing) {
  for (const Side* side : {&reference, &target}) {
    if (!records_outputs(*side)) continue;
    return unmatched_names(*side, [&](std::size_t i) { return side->entry(i).role == Role::output; });
  }
  const auto is_input = [](const TensorPair& pair) { return pair.role == Role::input; };
  const bool only_inputs = std::ranges::all_of(pairing.pairs, is_input) && !is_lone_file(target.naming.source());
  const bool names_an_output = std::ranges::count(pairing.pairs, Role::output, &TensorPair::role) > 0;
  const std::set<std::size_t> last = last_entries(reference);
  return unmatched_names(reference, [&](std::size_t i) {
    const Stem& stem = reference.stems[i];
    if (last.contains(i) || (only_inputs && !says_input(stem.text))) return true;
    if (!stem.only_counter && reference.naming.number(i)) return false;
    // "labels" and "image" lie beside many a dump.
    const bool may_be_stray = stem.text.starts_with("label") || loose_key(stem.text) == "image";
    return says_output(stem.text) || (!pairing.ordered && !names_an_output && says_result(stem.text) && !may_be_stray);
  });
}

TensorPair pair_of(const Side& reference, std::size_t r, const Side& target, std::size_t t) {
  const bool target_names_it = target.naming.is_true(t) && !reference.naming.is_true(r);
  TensorPair pair{target_names_it ? target.stems[t].text : reference.stems[r].text, 0, reference.entry(r),
                  target.entry(t)};
  pair.role = pair.reference.role != Role::unknown ? pair.reference.role : pair.target.role;
  return pair;
}

/// PyTorch's exporter calls its input "input.1" and many later tensors "input.4", "input.8" and so on. So a numbered
/// name is an input only if no number before it is skipped, and a name that recurs is one only the first time.
void infer_inputs(std::vector<TensorPair>& pairs) {
  std::set<std::string> named;
  for (const TensorPair& pair : pairs) {
    if (says_input(pair.name)) named.insert(loose_key(pair.name));
  }
  std::set<std::string> seen;
  for (TensorPair& pair : pairs) {
    if (pair.role != Role::unknown || !says_input(pair.name)) continue;
    const std::string key = loose_key(pair.name);
    const std::string noun = key.substr(0, key.find_last_not_of(kDigits) + 1);
    std::int64_t number = number_from(key.substr(noun.size())).value_or(0);
    while (number > 1 && named.contains(noun + std::to_string(number - 1))) --number;
    if (number <= 1 && seen.insert(key).second) pair.role = Role::input;
  }
}

/// In an ordered dump the last tensor is the output anyway, so roles are needed only where several share that place.
void infer_outputs(std::vector<TensorPair>& pairs, const std::optional<Ranks>& ranks) {
  if (std::ranges::count(pairs, Role::output, &TensorPair::role) > 0) return;
  // Beside "output", "boxes" and "scores" decide too.
  const bool all_are_ends = !ranks && std::ranges::all_of(pairs, [](const TensorPair& pair) {
    return pair.role == Role::input || says_output(pair.name) || says_result(pair.name);
  });
  std::vector<TensorPair*> outputs;
  for (std::size_t i = pairs.size(); i-- > 0;) {
    const bool is_output = all_are_ends || says_output(pairs[i].name) || (ranks && (*ranks)[i] == ranks->back());
    if (ranks && !is_output) break;
    if (is_output && pairs[i].role == Role::unknown) outputs.push_back(&pairs[i]);
  }
  if (ranks && outputs.size() < 2) return;
  for (TensorPair* output : outputs) output->role = Role::output;
}

/// A dumper that goes on counting through several inferences repeats every name, from the input on.
void infer_repeated_ends(std::vector<TensorPair>& pairs) {
  if (pairs[0].role != Role::input) return;
  const auto again = std::ranges::find(pairs.begin() + 1, pairs.end(), pairs[0].name, &TensorPair::name);
  const auto period = static_cast<std::size_t>(again - pairs.begin());
  const auto same_name = [](const TensorPair& a, const TensorPair& b) { return a.name == b.name; };
  if (again == pairs.end() || period < 2 || pairs.size() % period != 0) return;
  if (!std::equal(again, pairs.end(), pairs.begin(), same_name)) return;
  if (pairs.back().role == Role::unknown) pairs.back().role = Role::output;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    pairs[i].role =
        pairs[i % period].role == Role::input ? Role::input : pairs[pairs.size() - period + i % period].role;
  }
}

/// In execution order if that is known, else by name.
void arrange(const Side& reference, const Side& target, Pairing& pairing) {
  Selection references{reference};
  Selection targets{target};
  for (std::size_t i = 0; i < target.stems.size(); ++i) {
    if (!target.is_matched(i)) continue;
    targets.entries.push_back(i);
    references.entries.push_back(target.partners[i]);
  }
  if (targets.entries.empty()) return;
  std::optional<Ranks> ranks = execution_ranks({targets, references});

  std::vector<std::size_t> order(targets.entries.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<std::string> keys(order.size());
  const auto name_key = [&](std::size_t i) -> const std::string& {
    const std::size_t entry = targets.entries[i];
    if (keys[i].empty())
      keys[i] = (says_input(target.stems[entry].text) ? "0" : "1") + natural_key(target.entry(entry).name);
    return keys[i];
  };
  std::ranges::stable_sort(order, [&](std::size_t a, std::size_t b) {
    return ranks && (*ranks)[a] != (*ranks)[b] ? (*ranks)[a] < (*ranks)[b] : name_key(a) < name_key(b);
  });
  if (ranks) std::ranges::sort(*ranks);

  pairing.pairs.reserve(order.size());
  for (const std::size_t i : order) {
    const std::size_t entry = targets.entries[i];
    const std::int64_t position = std::ssize(pairing.pairs);
    TensorPair& pair = pairing.pairs.emplace_back(pair_of(reference, references.entries[i], target, entry));
    const bool numbers_an_output = target.stems[entry].only_counter && says_output(pair.name);
    pair.index = numbers_an_output ? position : target.naming.number(entry).value_or(position);
  }
  pairing.ordered = ranks.has_value();
  infer_inputs(pairing.pairs);
  infer_outputs(pairing.pairs, ranks);
  if (ranks) infer_repeated_ends(pairing.pairs);
}

void join_given(Side& reference, Side& target, const Partners& given) {
  if (given.empty()) return;
  std::multimap<std::string, std::size_t> by_name;
  std::multimap<std::string, std::size_t> by_stem;
  for (std::size_t r = 0; r < reference.stems.size(); ++r) {
    by_name.emplace(reference.entry(r).name, r);
    by_stem.emplace(loosest_key(reference.stems[r].text), r);
  }
  for (std::size_t t = 0; t < target.stems.size(); ++t) {
    const auto partner = given.find(target.entry(t).name);
    if (partner == given.end()) continue;
    const std::string& typed = partner->second;
    const std::string name = by_name.contains(typed) ? typed : formats::stem_of(typed);
    const auto [first, end] = by_name.contains(name) && (name == typed || typed.find('/') == std::string::npos)
                                  ? by_name.equal_range(name)
                                  : by_stem.equal_range(loosest_key(typed));
    if (std::distance(first, end) != 1 || reference.is_matched(first->second)) {
      throw Error("--map gives \"{}\" the partner \"{}\", which {}. `whydiff inspect` lists a dump's names.",
                  partner->first, typed, first == end ? "the reference lacks" : "is not the name of one free tensor");
    }
    target.partners[t] = first->second;
    reference.partners[first->second] = t;
  }
}

Names respelled(const Side& reference, const Side& target) {
  Names pairs;
  for (std::size_t t = 0; t < target.stems.size(); ++t) {
    const std::size_t r = target.partners[t];
    if (!target.is_matched(t) || reference.entry(r).name == target.entry(t).name) continue;
    if (reference.stems[r].text == target.stems[t].text) continue;
    pairs.push_back(fmt::format("{} = {}", reference.entry(r).name, target.entry(t).name));
  }
  return pairs;
}

Facts device_notes(const Side& reference, const Side& target) {
  Facts notes;
  const auto has_times = [](const Side& side) {
    for (std::size_t i = 0; i < side.stems.size(); ++i) {
      if (!side.naming.time(i).empty()) return true;
    }
    return false;
  };
  if (has_times(reference) || has_times(target)) notes.emplace_back(AlignFact{align_facts::TimestampsIgnored{}});
  if (reference.naming.has_shapes() || target.naming.has_shapes()) {
    notes.emplace_back(AlignFact{align_facts::ShapesInNamesIgnored{}});
  }
  const align_facts::WordsIgnored words{reference.naming.removed_by(reference.trim),
                                        target.naming.removed_by(target.trim)};
  if (words.reference != words.target) notes.emplace_back(AlignFact{words});
  return notes;
}

}  // namespace
}  // namespace align

Pairing pair_tensors(const TensorSource& reference, const TensorSource& target, const Partners& given) {
  const align::Naming reference_naming(reference);
  const align::Naming target_naming(target);
  const auto [reference_trim, target_trim] = align::trim_device_words(reference_naming, target_naming);
  align::Side references(reference_naming, reference_trim);
  align::Side targets(target_naming, target_trim);

  Pairing pairing;
  const bool both_single = reference.entries.size() == 1 && target.entries.size() == 1;
  if (both_single && (align::is_lone_file(reference) || align::is_lone_file(target))) {
    references.partners[0] = targets.partners[0] = 0;
  } else {
    align::join_given(references, targets, given);
    pairing.notes = align::device_notes(references, targets);
    for (Fact& note : align::match_names(references, targets)) pairing.notes.push_back(std::move(note));
  }
  if (!align::is_lone_file(reference) || !align::is_lone_file(target)) {
    pairing.respelled = align::respelled(references, targets);
  }
  align::arrange(references, targets, pairing);
  pair_columns(pairing);
  const auto all = [](std::size_t /*entry*/) { return true; };
  pairing.unpaired_reference = align::unmatched_names(references, all);
  pairing.unpaired_target = align::unmatched_names(targets, all);
  if (!pairing.unpaired_reference.empty() || !pairing.unpaired_target.empty()) {
    pairing.unpaired_outputs = align::unmatched_outputs(references, targets, pairing);
  }
  return pairing;
}

bool is_called(const TensorPair& pair, const std::string& typed) {
  const std::string key =
      align::loosest_key(lower_case(typed).ends_with(".npy") ? typed.substr(0, typed.size() - 4) : typed);
  return std::ranges::any_of(
      std::initializer_list<const std::string*>{&pair.name, &pair.reference.name, &pair.target.name},
      [&](const std::string* name) { return *name == typed || (!key.empty() && align::loosest_key(*name) == key); });
}

}  // namespace whydiff
