#include "align/binding.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <set>
#include <unordered_set>

#include "align/graph_names.h"
#include "align/joined_names.h"
#include "align/naming.h"
#include "align/words.h"
#include "core/error.h"
#include "formats/kind.h"
#include "formats/onnx_tensor.h"

namespace whydiff {
namespace align {
namespace {

/// Enough entries to tell how a dump is named.
constexpr std::size_t kSample = 512;
/// A scheme is ruled out when another has this many times its evidence: a few files may be named otherwise.
constexpr std::size_t kDecisiveRatio = 10;

using Meanings = std::vector<const Meaning*>;

/// An entry and what it may stand for.
struct Claim {
  std::size_t entry;
  Stem stem;
  Meanings meanings;
  bool is_assigned = false;

  bool is_settled() const {
    return !meanings.empty() &&
           std::ranges::all_of(meanings, [&](const Meaning* m) { return m->tensor == meanings[0]->tensor; });
  }
  bool is_ambiguous() const { return !meanings.empty() && !is_settled(); }

  /// Keeps the meanings that pass, unless none does.
  template <typename Predicate>
  void prefer(Predicate passes) {
    if (std::ranges::any_of(meanings, passes)) std::erase_if(meanings, std::not_fn(passes));
  }
};

/// "132" for "tensor_132".
std::string_view digits_of(const Stem& stem) {
  return std::string_view(stem.text).substr(stem.text.find_last_not_of(kDigits) + 1);
}

Claim claim_of(const Naming& naming, std::size_t entry, const Trim& trim, const GraphNames& graph) {
  Claim claim{entry, naming.stem(entry, trim)};
  const auto* meanings = &graph.meanings_of(claim.stem.text);
  if (meanings->empty() && claim.stem.only_counter && !says_output(claim.stem.text)) {
    claim.stem.text = std::string(digits_of(claim.stem));
    meanings = &graph.meanings_of(claim.stem.text);
  }
  if (meanings->empty() && !naming.is_true(entry))
    meanings = &graph.meanings_of(formats::without_widening(claim.stem.text));
  for (const Meaning& meaning : *meanings) {
    const bool is_own_name = meaning.spelling == claim.stem.text && meaning.scheme != Scheme::node &&
                             meaning.scheme != Scheme::node_and_zero;
    if (is_own_name || !naming.is_true(entry)) claim.meanings.push_back(&meaning);
  }
  // An application that records its own tensors may know only their nodes' names.
  for (const Meaning& meaning : *meanings) {
    const bool is_its_node = meaning.scheme == Scheme::node && !meaning.is_nickname;
    if (claim.meanings.empty() && is_its_node && meaning.spelling == claim.stem.text)
      claim.meanings.push_back(&meaning);
  }
  return claim;
}

/// The tensor that `--map` gives an entry, or that it has by its position in ONNX's test data.
std::optional<std::string> assigned_tensor(const TensorEntry& entry, const Graph& graph, const GraphNames& names,
                                           const Partners& given) {
  if (const auto partner = given.find(entry.name); partner != given.end()) {
    Claim claim{0};
    for (const Meaning& meaning : names.meanings_of(partner->second)) claim.meanings.push_back(&meaning);
    claim.prefer([&](const Meaning* m) { return m->spelling == partner->second; });
    claim.prefer([&](const Meaning* m) { return m->tensor == partner->second; });
    if (claim.is_settled()) return claim.meanings[0]->tensor;
    throw Error(
        "--map gives \"{}\" the partner \"{}\", which is not one tensor of the model. `whydiff inspect` lists them.",
        entry.name, partner->second);
  }
  const std::optional<formats::TestDataPlace> place = formats::test_data_place(entry);
  if (!place) return std::nullopt;
  const std::vector<ValueInfo>& values = place->role == Role::input ? graph.inputs : graph.outputs;
  return place->position < values.size() ? std::optional(values[place->position].name) : std::nullopt;
}

/// A fused operator's name joins those of its parts, of which each feeds another but the one that gives its results.
void claim_fused(std::vector<Claim>& claims, const Naming& naming, const Graph& graph, const GraphNames& names) {
  const auto is_open = [&](const Claim& claim) { return claim.meanings.empty() && !naming.is_true(claim.entry); };
  if (std::ranges::none_of(claims, is_open)) return;
  JoinedNames joined;
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) joined.add(graph.nodes[i].name, i);
  for (Claim& claim : claims) {
    if (!is_open(claim)) continue;
    const std::string name = naming.stem(claim.entry, {}).text;
    const std::size_t port = std::min(name.rfind("_output_"), name.size());
    std::vector<std::size_t> parts = joined.parts_of(name.substr(0, port));
    if (parts.empty()) parts = joined.parts_of(claim.stem.text);
    if (parts.empty()) continue;
    const auto feeds_a_part = [&](std::size_t part) {
      return std::ranges::any_of(parts, [&](std::size_t reader) {
        const Names& inputs = graph.nodes[reader].inputs;
        return std::ranges::find_first_of(inputs, graph.nodes[part].outputs) != inputs.end();
      });
    };
    const std::size_t last = std::ranges::max(parts);
    // With several results, the name does not say which part gave each.
    const bool has_one_end = std::ranges::count_if(parts, feeds_a_part) + 1 == std::ssize(parts);
    if (!has_one_end || (port < name.size() && graph.nodes[last].outputs.size() == 1)) continue;
    for (const Meaning& meaning : names.meanings_of(graph.nodes[last].name + name.substr(port))) {
      if (std::ranges::count(graph.nodes[last].outputs, meaning.tensor) > 0) claim.meanings.push_back(&meaning);
    }
  }
}

/// The least trimming under which the most entries mean something.
Trim best_trim(const Naming& naming, const GraphNames& graph) {
  Trim best;
  std::size_t most = 0;
  for (Trim trim : naming.trims()) {
    for (const bool counter : {false, true}) {
      trim.counter = counter;
      std::size_t count = 0;
      for (std::size_t i = 0; i < naming.size(); i += naming.size() / kSample + 1) {
        count += !claim_of(naming, i, trim, graph).meanings.empty();
      }
      if (count > most) best = trim;
      most = std::max(most, count);
    }
  }
  return best;
}

/// Files named only by numbers may be counting, or may name tensors. Returns whether they were taken as counting.
bool drop_counting_numbers(std::vector<Claim>& claims) {
  std::vector<Claim*> numbered;
  std::set<std::int64_t> numbers;
  std::size_t misses = 0;
  for (Claim& claim : claims) {
    const std::optional<std::int64_t> number = claim.stem.only_counter ? number_from(claim.stem.text) : std::nullopt;
    if (!number) continue;
    numbered.push_back(&claim);
    numbers.insert(*number);
    misses += claim.meanings.empty();
  }
  if (misses == 0) return false;
  const bool is_run = *numbers.begin() <= 1 && *numbers.rbegin() - *numbers.begin() + 1 == std::ssize(numbers);
  if (!is_run && misses * kDecisiveRatio <= numbered.size()) return false;
  for (Claim* claim : numbered) claim->meanings.clear();
  return true;
}

void prefer_closest(Claim& claim) {
  const std::string& text = claim.stem.text;
  const std::string words = word_key(text);
  claim.prefer([&](const Meaning* m) { return word_key(m->spelling) == words; });
  // Only a name that still has its punctuation is known not to have been sanitised.
  if (std::ranges::any_of(text, [](char c) { return is_separator(c) && c != '_'; })) {
    claim.prefer([&](const Meaning* m) { return m->spelling == text; });
  }
}

/// Where a name fits a node and also another node's tensor, follows the dump's other names.
void prefer_usual_scheme(std::vector<Claim>& claims) {
  std::array<std::size_t, 4> votes{};
  const auto votes_for = [&](const Meaning* m) -> std::size_t& { return votes[static_cast<std::size_t>(m->scheme)]; };
  for (const Claim& claim : claims) {
    if (!claim.is_settled()) continue;
    const Meaning* first = claim.meanings[0];
    const auto agrees = [&](const Meaning* m) { return m->scheme == first->scheme && !m->is_nickname; };
    if (first->scheme != Scheme::any && std::ranges::all_of(claim.meanings, agrees)) ++votes_for(first);
  }
  for (Claim& claim : claims) {
    if (!claim.is_ambiguous()) continue;
    // A dump of any scheme may hold the graph's inputs and outputs under their own names.
    const auto evidence = [&](const Meaning* m) {
      return m->scheme == Scheme::any ? std::ranges::max(votes) : votes_for(m);
    };
    std::size_t most = 0;
    for (const Meaning* meaning : claim.meanings) most = std::max(most, evidence(meaning));
    claim.prefer([&](const Meaning* m) { return most == 0 || evidence(m) * kDecisiveRatio > most; });
  }
}

/// Rules out the tensors that other entries have settled on, for as long as that settles more.
void eliminate(std::vector<Claim>& claims) {
  std::unordered_set<std::string_view> taken;
  std::vector<Claim*> open;
  for (Claim& claim : claims) {
    if (claim.is_settled() && !claim.meanings[0]->tensor.empty()) taken.insert(claim.meanings[0]->tensor);
    if (claim.is_ambiguous()) open.push_back(&claim);
  }
  const auto settle = [&](Claim* claim) {
    claim->prefer([&](const Meaning* m) { return !taken.contains(m->tensor); });
    if (claim->is_settled() && !claim->meanings[0]->tensor.empty()) taken.insert(claim->meanings[0]->tensor);
    return claim->is_settled();
  };
  // A chain of names unwinds in one sweep if the sweep runs the right way.
  while (std::erase_if(open, settle) > 0) std::ranges::reverse(open);
}

void resolve(std::vector<Claim>& claims) {
  for (Claim& claim : claims) {
    // A nickname gives way to a real name, except that of an intermediate tensor, which the scheme has to settle.
    const auto is_firm = [](const Meaning* m) { return !m->is_nickname && m->scheme != Scheme::tensor; };
    if (std::ranges::any_of(claim.meanings, is_firm)) claim.prefer([](const Meaning* m) { return !m->is_nickname; });
  }
  prefer_usual_scheme(claims);
  for (Claim& claim : claims) {
    if (claim.is_ambiguous()) prefer_closest(claim);
  }
  eliminate(claims);
}

/// Lower for an entry that names its tensor more directly.
int indirectness(const Claim& claim, const Naming& naming) {
  if (claim.is_assigned) return -1;
  const auto of = [](const Meaning* m) { return m->is_nickname ? 3 : m->spelling == m->tensor ? 1 : 2; };
  const int least = of(*std::ranges::min_element(claim.meanings, {}, of));
  return least == 1 && naming.is_true(claim.entry) ? 0 : least;
}

Binding binding_from(const std::vector<Claim>& claims, const Naming& naming, const Trim& trim) {
  const std::vector<TensorEntry>& entries = naming.source().entries;
  std::unordered_map<std::string_view, std::multiset<int>> rivals;
  for (const Claim& claim : claims) {
    if (claim.is_settled()) rivals[claim.meanings[0]->tensor].insert(indirectness(claim, naming));
  }
  Binding binding;
  Names unknown, ambiguous;
  NamePairs nicknamed;
  for (const Claim& claim : claims) {
    const TensorEntry& entry = entries[claim.entry];
    if (!claim.is_settled()) {
      (claim.meanings.empty() ? unknown : ambiguous).push_back(entry.name);
    } else if (const std::string& tensor = claim.meanings[0]->tensor; !tensor.empty()) {
      const std::multiset<int>& all = rivals[tensor];
      const int own = indirectness(claim, naming);
      if (own == *all.begin() && (all.size() == 1 || own < *std::next(all.begin()))) {
        TensorEntry& bound = binding.tensors[tensor] = entry;
        if (trim.counter && !claim.stem.only_counter && !formats::test_data_place(entry)) {
          bound.index = naming.number(claim.entry);
        }
        if (claim.stem.text != tensor) binding.respelled.emplace_back(entry.name, tensor);
        if (std::ranges::all_of(claim.meanings, &Meaning::is_nickname)) nicknamed.emplace_back(entry.name, tensor);
        continue;
      }
      binding.repeated.push_back(entry.name);
    }
    binding.unbound.push_back(entry.name);
  }
  const std::string& label = naming.source().label;
  if (!nicknamed.empty()) binding.notes.emplace_back(AlignFact{align_facts::BoundByNickname{label, nicknamed}});
  using Why = align_facts::Unbound::Why;
  const auto note = [&](Why why, const Names& names) {
    if (!names.empty()) binding.notes.emplace_back(AlignFact{align_facts::Unbound{label, why, names}});
  };
  note(Why::unknown, unknown);
  note(Why::ambiguous, ambiguous);
  note(Why::repeated, binding.repeated);
  return binding;
}

}  // namespace
}  // namespace align

Binding bind_to_graph(const TensorSource& source, const Graph& graph, const Partners& given) {
  const align::Naming naming(source);
  const align::GraphNames names(graph);
  const align::Trim trim = align::best_trim(naming, names);
  std::vector<align::Claim> claims;
  claims.reserve(naming.size());
  for (std::size_t i = 0; i < naming.size(); ++i) claims.push_back(align::claim_of(naming, i, trim, names));
  align::claim_fused(claims, naming, graph, names);
  std::deque<align::Meaning> assigned;
  for (align::Claim& claim : claims) {
    std::optional<std::string> tensor = align::assigned_tensor(source.entries[claim.entry], graph, names, given);
    if (!tensor) continue;
    claim.meanings = {&assigned.emplace_back(align::Meaning{*tensor, align::Scheme::any, *tensor})};
    claim.stem.only_counter = false;
    claim.is_assigned = true;
  }
  const bool counting = align::drop_counting_numbers(claims);
  align::resolve(claims);

  Binding binding = align::binding_from(claims, naming, trim);
  if (counting) binding.notes.emplace_back(AlignFact{align_facts::NumbersOnlyCount{source.label}});
  if (const auto words = naming.removed_by(trim); words != align_facts::SharedWords()) {
    binding.notes.emplace(binding.notes.begin(), AlignFact{align_facts::BoundWithoutWords{source.label, words}});
  }
  return binding;
}

}  // namespace whydiff
