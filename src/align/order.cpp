#include "align/order.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <set>
#include <unordered_map>

#include "align/words.h"

namespace whydiff::align {
namespace {

using PartialRanks = std::vector<std::optional<std::int64_t>>;

const std::string& name_at(const Selection& selection, std::size_t i) {
  return selection.side.stems[selection.entries[i]].text;
}

bool says_role(std::string_view name) { return says_input(name) || says_output(name); }

std::vector<std::string_view> numbers_in(std::string_view name) {
  std::vector<std::string_view> numbers;
  for (std::size_t at = 0; (at = name.find_first_of(kDigits, at)) != std::string_view::npos;) {
    numbers.push_back(name.substr(at, name.find_first_not_of(kDigits, at) - at));
    at += numbers.back().size();
  }
  return numbers;
}

/// "Split" for "Split_1".
std::string_view without_last_number(std::string_view name) {
  name = name.substr(0, name.find_last_not_of(kDigits) + 1);
  while (!name.empty() && is_separator(name.back())) name.remove_suffix(1);
  return name;
}

/// Puts unranked inputs first and unranked outputs last. Nothing if another is unranked, or strangers share a rank.
std::optional<Ranks> completed(const Selection& selection, const PartialRanks& partial) {
  if (std::ranges::none_of(partial, [](const auto& rank) { return rank.has_value(); })) return std::nullopt;
  Ranks ranks;
  std::unordered_map<std::int64_t, std::string_view> nodes(partial.size());
  for (std::size_t i = 0; i < partial.size(); ++i) {
    const std::string& name = name_at(selection, i);
    const std::optional<std::int64_t>& rank = partial[i];
    if (rank) {
      const std::string_view node = without_last_number(name);
      if (!says_role(name) && nodes.try_emplace(*rank, node).first->second != node) return std::nullopt;
      ranks.push_back(*rank);
    } else if (says_role(name)) {
      ranks.push_back(says_input(name) ? std::numeric_limits<std::int64_t>::min()
                                       : std::numeric_limits<std::int64_t>::max());
    } else {
      return std::nullopt;
    }
  }
  return ranks;
}

std::optional<Ranks> by_counter(const Selection& selection) {
  PartialRanks ranks;
  for (const std::size_t entry : selection.entries) {
    // "output_1" does not come after "output_0".
    const Stem& stem = selection.side.stems[entry];
    ranks.push_back(stem.only_counter && says_role(stem.text) ? std::nullopt : selection.side.naming.number(entry));
  }
  return completed(selection, ranks);
}

/// For names such as "layer1" and "layer2", which differ in one number and nothing else.
std::optional<Ranks> by_sequence(const Selection& selection) {
  std::vector<std::size_t> members;
  for (std::size_t i = 0; i < selection.entries.size(); ++i) {
    if (!says_role(name_at(selection, i))) members.push_back(i);
  }
  if (members.size() < 2) return std::nullopt;
  const std::string pattern = pattern_of(name_at(selection, members[0]));
  const std::vector<std::string_view> first = numbers_in(name_at(selection, members[0]));
  std::optional<std::size_t> varying;
  for (const std::size_t i : members) {
    const std::vector<std::string_view> numbers = numbers_in(name_at(selection, i));
    if (numbers.size() != first.size() || pattern_of(name_at(selection, i)) != pattern) return std::nullopt;
    for (std::size_t k = 0; k < first.size(); ++k) {
      if (numbers[k] == first[k]) continue;
      if (varying.value_or(k) != k) return std::nullopt;
      varying = k;
    }
  }
  if (!varying) return std::nullopt;
  PartialRanks ranks(selection.entries.size());
  for (const std::size_t i : members) ranks[i] = number_from(numbers_in(name_at(selection, i))[*varying]);
  return completed(selection, ranks);
}

/// For names such as "layer3_conv", "resnet50_003_conv" and "conv_003", whose number is too unusual to be dropped as a
/// counter. No two may have the same.
std::optional<Ranks> by_inner_number(const Selection& selection) {
  PartialRanks ranks;
  std::set<std::int64_t> seen;
  // Past 99, the padding of "007" no longer shows.
  std::size_t width = 0;
  const auto is_padded = [](std::string_view number) { return number.size() > 2 && number[0] == '0'; };
  for (std::size_t i = 0; i < selection.entries.size() && width == 0; ++i) {
    const std::vector<std::string_view> numbers = numbers_in(name_at(selection, i));
    if (const auto padded = std::ranges::find_if(numbers, is_padded); padded != numbers.end()) width = padded->size();
  }
  for (std::size_t i = 0; i < selection.entries.size(); ++i) {
    const std::string& name = name_at(selection, i);
    std::vector<std::string_view> numbers = numbers_in(name);
    if (pattern_of(loose_key(name)).starts_with("layer#")) {
      numbers.resize(1);
    } else {
      std::erase_if(numbers, [&](std::string_view number) { return number.size() != width; });
    }
    const auto& rank = ranks.emplace_back(numbers.size() == 1 ? number_from(numbers[0]) : std::nullopt);
    if (rank && !seen.insert(*rank).second) return std::nullopt;
  }
  return seen.size() > 1 ? completed(selection, ranks) : std::nullopt;
}

/// Whether the tensors are a model's several outputs, or one output for several samples. None then follows from
/// another.
bool are_results(const Selection& selection) {
  std::size_t results = 0;
  for (std::size_t i = 0; i < selection.entries.size(); ++i) {
    const Stem& stem = selection.side.stems[selection.entries[i]];
    const bool is_counted = !stem.only_counter && selection.side.naming.number(selection.entries[i]);
    if (is_counted || !(says_result(stem.text) || says_role(stem.text))) return false;
    results += says_result(stem.text);
  }
  return results > 1;
}

Ranks by_position(const Selection& selection) { return {selection.entries.begin(), selection.entries.end()}; }

/// An archive's member order, with "input" moved first. Nothing if a tensor follows "output", or "input" has its
/// place in the alphabet, since the members were then not saved as they were computed.
std::optional<Ranks> by_members(const Selection& selection) {
  Ranks ranks = by_position(selection);
  std::int64_t first_output = std::numeric_limits<std::int64_t>::max();
  std::int64_t last_inner = 0;
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    const std::string& name = name_at(selection, i);
    const bool unnumbered = name.find_first_of(kDigits) == std::string::npos;
    if (!says_role(name)) last_inner = std::max(last_inner, ranks[i]);
    if (unnumbered && says_output(name)) first_output = std::min(first_output, ranks[i]);
    if (unnumbered && says_input(name)) ranks[i] = -1;
  }
  const auto& members = selection.side.naming.source().entries;
  const bool is_alphabetical = members.size() > 2 && std::ranges::count(ranks, -1) > 0 &&
                               !says_input(members[0].name) && std::ranges::is_sorted(members, {}, &TensorEntry::name);
  return first_output < last_inner || is_alphabetical ? std::nullopt : std::optional(ranks);
}

/// When each file was written. Nothing unless each has a timestamp of its own.
std::optional<Ranks> by_time(const Selection& selection) {
  std::map<std::string_view, std::size_t> places;
  for (std::size_t i = 0; i < selection.entries.size(); ++i) {
    const std::string_view time = selection.side.naming.time(selection.entries[i]);
    if (time.empty() || !places.emplace(time, i).second) return std::nullopt;
  }
  Ranks ranks(places.size());
  std::int64_t rank = 0;
  for (const auto& [time, i] : places) ranks[i] = rank++;
  return ranks;
}

std::vector<std::size_t> sorted_by(const Ranks& ranks) {
  std::vector<std::size_t> order(ranks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return ranks[i]; });
  return order;
}

}  // namespace

std::optional<Ranks> execution_ranks(const std::vector<Selection>& sides) {
  if (sides[0].entries.size() == 1) return Ranks{0};
  for (const Selection& selection : sides) {
    const TensorSource& source = selection.side.naming.source();
    if (source.true_names && source.ordered) return by_position(selection);
  }
  if (std::ranges::all_of(sides, are_results)) return std::nullopt;
  for (const auto method : {by_counter, by_sequence, by_inner_number}) {
    for (const Selection& selection : sides) {
      if (std::optional<Ranks> ranks = method(selection)) return ranks;
    }
  }
  // Two sides that were saved in different orders cannot both be trusted.
  std::optional<Ranks> ranks;
  for (const Selection& selection : sides) {
    const bool is_listed = selection.side.naming.source().ordered;
    std::optional<Ranks> members = is_listed ? by_members(selection) : by_time(selection);
    if (!is_listed && !members) continue;
    if (!members || (ranks && sorted_by(*ranks) != sorted_by(*members))) return std::nullopt;
    ranks = std::move(members);
  }
  return ranks;
}

std::string pattern_of(std::string_view name) {
  std::string pattern;
  for (const char c : name) {
    if (kDigits.find(c) == std::string_view::npos) {
      pattern += c;
    } else if (!pattern.ends_with('#')) {
      pattern += '#';
    }
  }
  return pattern;
}

}  // namespace whydiff::align
