#include "align/rewritten.h"

#include <algorithm>
#include <map>

#include "align/identify.h"
#include "align/operands.h"

namespace whydiff {
namespace {

/// A convolution, its bias, a normalization, a sum, and an activation that is spelled out.
constexpr std::size_t kLongestFusion = 8;

align::KnownTensors known_tensors(const TensorSource& source) {
  // Timestamps and an archive's order only say when a script saved each tensor.
  const bool is_ordered = source.ordered && (source.true_names || source.entries[0].index);
  return {source.entries, [is_ordered, count = source.entries.size()](std::size_t from) {
            std::vector<std::size_t> later;
            for (std::size_t i = is_ordered ? from + 1 : 0; i < count; ++i) {
              if (is_ordered && later.size() == kLongestFusion) break;
              later.push_back(i);
            }
            return later;
          }};
}

/// `named` is how the names alone pair them. Entries are told apart by their origins, since names may recur.
Pairing pair_by_values(Described& reference, Described& target, bool seeks_target, const Pairing& named,
                       const Partners& given) {
  Described& rewritten = seeks_target ? target : reference;
  const align::KnownTensors known = known_tensors((seeks_target ? reference : target).source);
  std::map<std::pair<std::string, std::string>, std::size_t> places;
  for (std::size_t i = 0; i < known.entries.size(); ++i) places[{known.entries[i].origin, known.entries[i].name}] = i;
  std::map<std::string, const TensorPair*> pairs;
  for (const TensorPair& pair : named.pairs) pairs[(seeks_target ? pair.target : pair.reference).origin] = &pair;

  std::vector<align::Sought> sought;
  for (const TensorEntry& entry : rewritten.source.entries) {
    align::Sought& tensor = sought.emplace_back(align::Sought{entry});
    if (!pairs.contains(entry.origin)) continue;
    const TensorPair& pair = *pairs.at(entry.origin);
    const TensorEntry& other = seeks_target ? pair.reference : pair.target;
    tensor.known = places.at({other.origin, other.name});
    tensor.is_fixed = pair.role == Role::input || pair.role == Role::output || given.contains(pair.target.name);
  }
  const Facts notes = align::identify(sought, rewritten.clues, known, rewritten.source.label);

  // Each takes its partner's name, and the rest are kept from pairing by theirs.
  Names left_out;
  TensorSource renamed = rewritten.source;
  renamed.entries.clear();
  for (const align::Sought& tensor : sought) {
    if (!tensor.known) {
      left_out.push_back(tensor.entry.name);
      continue;
    }
    renamed.entries.emplace_back(tensor.entry).name = known.entries[*tensor.known].name;
  }
  if (renamed.entries.empty()) return named;
  renamed.true_names = (seeks_target ? reference : target).source.true_names;
  Pairing pairing = seeks_target ? pair_tensors(reference.source, renamed) : pair_tensors(renamed, target.source);
  (seeks_target ? pairing.unpaired_target : pairing.unpaired_reference) = left_out;
  if (!seeks_target) pairing.unpaired_outputs = named.unpaired_outputs;
  std::erase_if(pairing.unpaired_outputs, [&](const std::string& name) {
    return std::ranges::count(pairing.unpaired_reference, name) + std::ranges::count(pairing.unpaired_target, name) ==
           0;
  });
  pairing.notes = named.notes;
  pairing.notes.insert(pairing.notes.end(), notes.begin(), notes.end());
  return pairing;
}

}  // namespace

Pairing pair_described(const Described& reference, const Described& target, const Partners& given) {
  const auto tells_more = [](const Described& side) { return side.clues.is_rewritten || !side.clues.operands.empty(); };
  if (!tells_more(reference) && !tells_more(target)) return pair_tensors(reference.source, target.source, given);
  Described ours = reference;
  Described theirs = target;
  add_first_operand(ours, theirs);
  Pairing named = pair_tensors(ours.source, theirs.source, given);
  // Two sides of a snapshot have one graph, as have two dumps with the same names.
  const bool is_one_graph = ours.clues.is_rewritten && theirs.clues.is_rewritten &&
                            (ours.source.true_names ? theirs.source.true_names : named.unpaired_reference.empty());
  if (is_one_graph || (!ours.clues.is_rewritten && !theirs.clues.is_rewritten)) return named;
  return pair_by_values(ours, theirs, theirs.clues.is_rewritten, named, given);
}

}  // namespace whydiff
