#include "align/matching.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <unordered_map>

#include "align/joined_names.h"
#include "align/words.h"
#include "formats/kind.h"
#include "formats/onnx_tensor.h"

namespace whydiff::align {
namespace {

using Entries = std::vector<std::size_t>;
using KeyOf = std::function<std::string(const Side&, std::size_t)>;

/// The entries of both sides that have one key, matched or not.
struct Group {
  Entries reference;
  Entries target;
};

bool has_unmatched(const Side& side, const Entries& entries) {
  return std::ranges::any_of(entries, [&](std::size_t i) { return !side.is_matched(i); });
}

/// Empty unless each entry has a key of its own.
template <typename Key, typename Get>
std::map<Key, std::size_t> by_unique_key(const Entries& entries, Get get) {
  std::map<Key, std::size_t> found;
  for (const std::size_t i : entries) {
    const std::optional<Key> key = get(i);
    if (!key || !found.emplace(*key, i).second) return {};
  }
  return found;
}

std::map<std::string, std::size_t> by_stem(const Side& side, const Entries& entries) {
  return by_unique_key<std::string>(entries, [&](std::size_t i) { return side.stems[i].text; });
}

std::map<std::int64_t, std::size_t> by_number(const Side& side, const Entries& entries) {
  return by_unique_key<std::int64_t>(entries, [&](std::size_t i) { return side.naming.number(i); });
}

class Matcher {
 public:
  Matcher(Side& reference, Side& target)
      : reference_(reference),
        target_(target),
        matched_(target.partners.size() - std::ranges::count(target.partners, Side::kUnmatched)) {}

  void match_identical() {
    for (const Group& group : groups([](const Side&side, std::size_t i) { return side.entry(i).name; })) {
      if (group.reference.size() != group.target.size()) continue;
      for (std::size_t i = 0; i < group.target.size(); ++i) join(group.reference[i], group.target[i]);
    }
  }

  void match_by(const KeyOf& key_of) {
    const std::vector<Group> all = groups(key_of);
    for (const Group& group : all) {
      if (group.reference.size() == 1 && group.target.size() == 1) join(group.reference[0], group.target[0]);
    }
    std::optional<bool> same_numbering;
    for (const Group& group : all) {
      if (is_open(group)) match_spellings(group);
      if (!is_open(group)) continue;
      if (!same_numbering) same_numbering = numbering_agrees(key_of);
      match_recurring(group, *same_numbering);
      if (is_open(group)) doubtful_.push_back(group);
    }
  }

  /// A fused operator's result is that of its last part. No part has a result of its own on that side.
  void match_fused(const Side& fused, const Side& apart) {
    if (matched_ == std::min(reference_.stems.size(), target_.stems.size())) return;
    JoinedNames names;
    for (std::size_t i = 0; i < apart.stems.size(); ++i) {
      if (!apart.is_matched(i)) names.add(apart.naming.stem(i, {}).text, i);
    }
    for (std::size_t i = 0; i < fused.stems.size(); ++i) {
      if (fused.is_matched(i) || fused.naming.is_true(i)) continue;
      Entries parts = names.parts_of(fused.naming.stem(i, {}).text);
      if (parts.empty()) parts = names.parts_of(fused.stems[i].text);
      if (parts.empty()) continue;
      &fused == &target_ ? join(parts.back(), i) : join(i, parts.back());
    }
  }

  Facts notes() const {
    Facts notes;
    if (!in_order_.empty()) {
      notes.emplace_back(AlignFact{align_facts::PairedInOrder{{in_order_.begin(), in_order_.end()}}});
    }
    std::set<std::string> ambiguous;
    for (const Group& group : doubtful_) {
      if (is_open(group)) ambiguous.insert(target_.stems[group.target[0]].text);
    }
    if (!ambiguous.empty()) {
      notes.emplace_back(AlignFact{align_facts::AmbiguousNames{{ambiguous.begin(), ambiguous.end()}}});
    }
    return notes;
  }

 private:
  bool is_open(const Group& group) const {
    return has_unmatched(reference_, group.reference) && has_unmatched(target_, group.target);
  }

  void join(std::size_t reference, std::size_t target) {
    if (reference_.is_matched(reference) || target_.is_matched(target)) return;
    reference_.partners[reference] = target;
    target_.partners[target] = reference;
    ++matched_;
  }

  /// In the order of the reference's entries.
  std::vector<Group> groups(const KeyOf& key_of) const {
    if (matched_ == std::min(reference_.stems.size(), target_.stems.size())) return {};
    std::vector<Group> all;
    std::unordered_map<std::string, std::size_t> places(reference_.stems.size());
    for (std::size_t i = 0; i < reference_.stems.size(); ++i) {
      const auto [place, is_new] = places.try_emplace(key_of(reference_, i), all.size());
      if (is_new) all.emplace_back();
      all[place->second].reference.push_back(i);
    }
    for (std::size_t i = 0; i < target_.stems.size(); ++i) {
      const auto place = places.find(key_of(target_, i));
      if (place != places.end()) all[place->second].target.push_back(i);
    }
    return all;
  }

  /// Tells apart names such as "x" and "X", or "a.b" and "a_b".
  void match_spellings(const Group& group) {
    // A file "a_b" may stand for either true name, unless both are there.
    const bool sanitised_once = reference_.naming.source().true_names != target_.naming.source().true_names;
    if (sanitised_once && group.reference.size() != group.target.size()) return;
    join_equal(by_stem(reference_, group.reference), by_stem(target_, group.target));
  }

  template <typename Key>
  bool join_equal(const std::map<Key, std::size_t>& references, const std::map<Key, std::size_t>& targets) {
    bool any = false;
    for (const auto& [key, reference] : references) {
      const auto target = targets.find(key);
      if (target == targets.end()) continue;
      join(reference, target->second);
      any = true;
    }
    return any;
  }

  /// Whether no tensor has two numbers, and no number two names.
  bool numbering_agrees(const KeyOf& key_of) const {
    std::unordered_map<std::int64_t, std::set<std::string>> keys;
    for (std::size_t i = 0; i < reference_.stems.size(); ++i) {
      if (const auto number = reference_.naming.number(i)) keys[*number].insert(key_of(reference_, i));
    }
    for (std::size_t i = 0; i < target_.stems.size(); ++i) {
      const auto number = target_.naming.number(i);
      if (!number) continue;
      if (target_.is_matched(i)) {
        if (reference_.naming.number(target_.partners[i]).value_or(*number) != *number) return false;
      } else if (const auto known = keys.find(*number); known != keys.end()) {
        if (!known->second.contains(key_of(target_, i))) return false;
      }
    }
    return true;
  }

  void match_recurring(const Group& group, bool same_numbering) {
    const auto references = by_number(reference_, group.reference);
    const auto targets = by_number(target_, group.target);
    if (same_numbering && join_equal(references, targets)) return;
    if (references.empty() || references.size() != targets.size()) return;
    for (auto r = references.begin(), t = targets.begin(); r != references.end(); ++r, ++t) {
      const bool taken = reference_.is_matched(r->second) || target_.is_matched(t->second);
      if (taken && reference_.partners[r->second] != t->second) return;
    }
    for (auto r = references.begin(), t = targets.begin(); r != references.end(); ++r, ++t) {
      join(r->second, t->second);
      if (r->first != t->first) in_order_.insert(target_.stems[t->second].text);
    }
  }

  Side& reference_;
  Side& target_;
  std::size_t matched_;
  std::set<std::string> in_order_;
  std::vector<Group> doubtful_;
};

}  // namespace

Side::Side(const Naming& naming, const Trim& trim) : naming(naming), trim(trim), partners(naming.size(), kUnmatched) {
  stems.reserve(naming.size());
  for (std::size_t i = 0; i < naming.size(); ++i) stems.push_back(naming.stem(i, trim));
}

Facts match_names(Side& reference, Side& target) {
  Matcher matcher(reference, target);
  // ONNX's test data goes by position, whatever names its files hold.
  const auto is_test_data = [](const Side& side) {
    return std::ranges::any_of(side.naming.source().entries,
                               [](const TensorEntry& entry) { return formats::test_data_place(entry).has_value(); });
  };
  const auto by_place = [](const Side& side, std::size_t i) {
    const auto place = formats::test_data_place(side.entry(i));
    return place ? fmt::format("{}{}", name_of(place->role), place->position) : loose_key(side.stems[i].text);
  };
  if (is_test_data(reference) && is_test_data(target)) matcher.match_by(by_place);
  matcher.match_identical();
  // Two true names that differ at all are different tensors.
  const auto all_true = [](const Side& side) {
    return side.naming.source().true_names && side.naming.source().ordered;
  };
  if (all_true(reference) && all_true(target)) return {};

  // What looks like a counter on one side only may be part of the name: "0_conv" for "/0/conv".
  if (reference.naming.has_counters() != target.naming.has_counters()) {
    matcher.match_by([](const Side& side, std::size_t i) {
      return loose_key(side.naming.stem(i, {false, side.trim.prefix, side.trim.suffix}).text);
    });
  }
  matcher.match_by([](const Side& side, std::size_t i) { return loose_key(side.stems[i].text); });
  // Against true names, the counter "0007" must not be taken for a tensor named "7".
  const bool any_true = reference.naming.source().true_names || target.naming.source().true_names;
  matcher.match_by([any_true](const Side& side, std::size_t i) {
    return (any_true && side.stems[i].only_counter ? loose_key : loosest_key)(side.stems[i].text);
  });
  matcher.match_by([](const Side& side, std::size_t i) {
    const Stem& stem = side.stems[i];
    return stem.only_counter ? loose_key(stem.text) : loosest_key(formats::without_widening(stem.text));
  });
  matcher.match_fused(target, reference);
  matcher.match_fused(reference, target);
  if (is_test_data(reference) != is_test_data(target)) matcher.match_by(by_place);
  return matcher.notes();
}

}  // namespace whydiff::align
