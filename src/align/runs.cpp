#include "align/runs.h"

#include <algorithm>
#include <map>
#include <set>

#include "align/facts.h"
#include "align/pairing.h"
#include "align/words.h"
#include "core/error.h"
#include "platform/system.h"

namespace whydiff {
namespace align {
namespace {

using formats::Part;
using formats::Tree;

/// Only the commonest words can mark a side.
constexpr std::size_t kMostMarks = 8;

/// Higher for a name that more surely marks a reference, and negative for a target's.
int authority_of(std::string_view mark) {
  static const std::vector<std::pair<int, std::set<std::string>>> kWords{
      {16, {"golden", "reference", "ref", "expected", "truth", "baseline", "bench", "benchmark", "exact", "good"}},
      {8, {"cpu", "host"}},
      {4, {"ort", "onnx", "onnxrt", "onnxruntime", "torch", "pytorch", "numpy", "tf", "tensorflow", "caffe"}},
      {2, {"fp64", "fp32", "f64", "f32", "float", "float32", "simulator"}},
      {-1, {"gpu", "cuda", "rocm", "mps", "fp16", "f16", "bf16"}},
      {-16, {"target", "actual", "runtime", "device", "bad"}}};
  int total = 0;
  for (const std::string_view word : words_of(mark)) {
    const auto known =
        std::ranges::find_if(kWords, [&](auto& words) { return words.second.contains(lower_case(word)); });
    total += known != kWords.end() ? known->first : is_device_word(word) ? -2 : 0;
  }
  return total;
}

/// The names of the first folders, files or runners that differ other than as steps do.
Names marks_of_parts(const Tree& tree) {
  for (std::size_t depth = 0;; ++depth) {
    Names marks;
    for (const Part& part : tree.parts) {
      if (part.path.size() > depth && std::ranges::count(marks, part.path[depth]) == 0)
        marks.push_back(part.path[depth]);
    }
    if (marks.empty()) return marks;
    // "run1_cpu" beside "run2_npu" is a side, although each is named as a run is.
    const bool has_reference = std::ranges::any_of(marks, [](const auto& name) { return authority_of(name) > 0; });
    std::erase_if(marks, [&](const std::string& name) {
      return formats::names_a_run(name) && (!has_reference || authority_of(name) == 0);
    });
    if (marks.size() > 1) return marks;
  }
}

/// The entries that have the word; or with no word, those that lack `other`.
TensorSource having(const TensorSource& source, const std::string& word, const std::string& other) {
  TensorSource side = source;
  std::erase_if(side.entries, [&](const TensorEntry& entry) {
    const bool has_other = !other.empty() && formats::has_word(entry.name, other);
    // One input file serves both sides.
    return has_other || !(word.empty() || formats::has_word(entry.name, word) || says_input(entry.name));
  });
  if (side.entries.size() == 1) side.label = side.entries[0].origin;
  return side;
}

/// Words that divide the names into sets that pair with each other. One set may have no word.
Names marks_of_names(const TensorSource& source, bool only_known) {
  std::map<std::string, std::size_t> counts;
  for (const TensorEntry& entry : source.entries) {
    const std::vector<std::string_view> words = words_of(entry.name);
    for (const std::string_view word : std::set(words.begin(), words.end())) {
      const bool is_outermost = word == words.front() || word == words.back();
      if (!is_number(word) && (authority_of(word) != 0 || (is_outermost && !only_known))) ++counts[std::string(word)];
    }
  }
  Names words;
  for (const auto& [word, count] : counts) {
    if (count < source.entries.size() && kMostMarks * count >= source.entries.size()) words.push_back(word);
  }
  std::ranges::stable_sort(words, std::greater(), [&](const std::string& word) { return counts[word]; });
  words.resize(std::min(words.size(), kMostMarks));
  if (only_known) words.emplace_back();
  Names marks;
  for (const std::string& word : words) {
    const auto goes_with = [&](const std::string& other) {
      if (word == other || (other.empty() && words.size() > 2) || (word.empty() && words.size() > 2)) return false;
      const TensorSource ours = having(source, word, other);
      const TensorSource theirs = having(source, other, word);
      if (ours.entries.empty() || theirs.entries.empty()) return false;
      const std::vector<TensorPair> pairs = pair_tensors(ours, theirs).pairs;
      const auto differ = [](const TensorPair& pair) { return pair.reference.origin != pair.target.origin; };
      return 2 * kMostMarks * std::ranges::count_if(pairs, differ) > source.entries.size() * (only_known ? 1 : 5);
    };
    // In "_ort_fp32", either word marks the side.
    const auto repeats = [&](const std::string& mark) {
      return !word.empty() && std::ranges::any_of(source.entries, [&](const TensorEntry& entry) {
        return formats::has_word(entry.name, mark) && formats::has_word(entry.name, word);
      });
    };
    if (std::ranges::any_of(words, goes_with) && std::ranges::none_of(marks, repeats)) marks.push_back(word);
  }
  return marks;
}

/// Puts the reference's mark first and the target's last.
void rank(Names& marks, const Tree& tree, bool has_own_order) {
  std::ranges::stable_sort(marks, std::greater(), authority_of);
  const auto ties = [&](std::size_t i) { return authority_of(marks[i]) == authority_of(marks[i + 1]); };
  const bool target_is_plain = marks.size() == 2 || (!ties(marks.size() - 2) && authority_of(marks.back()) < 0 &&
                                                     authority_of(marks[marks.size() - 2]) >= 0);
  if ((!ties(0) || has_own_order) && target_is_plain) return;
  throw Error(
      "{0} holds {1}, and the names do not say which is the reference and which the target. Give both, as in "
      "`whydiff compare {2} {3}`.",
      tree.label, listed(marks), shell_word(tree.label + "#" + marks.front()),
      shell_word(tree.label + "#" + marks.back()));
}

Tree side_by_path(const Tree& both, const std::string& mark) {
  Tree side{fmt::format("{}#{}", both.label, mark)};
  for (Part part : both.parts) {
    if (std::erase(part.path, mark) == 0) continue;
    part.source.label = side.label;
    side.parts.push_back(std::move(part));
  }
  return side;
}

Tree side_by_name(const Tree& both, const std::string& mark, const std::string& other) {
  Tree side{mark.empty() ? both.label : fmt::format("{}#{}", both.label, mark)};
  for (Part part : both.parts) {
    part.source.label = side.label;
    part.source = having(part.source, mark, other);
    if (!part.source.entries.empty()) side.parts.push_back(std::move(part));
  }
  return side;
}

/// "0/1" for step_0/rank_1.
std::string numbers_of(const Part& part) {
  std::string numbers;
  for (const std::string& folder : part.path) {
    const std::size_t begin = std::min(folder.find_first_of(kDigits), folder.size());
    const auto number = number_from(folder.substr(begin, folder.find_first_not_of(kDigits, begin) - begin));
    numbers += (number && formats::names_a_run(folder) ? std::to_string(*number) : loose_key(folder)) + "/";
  }
  return numbers;
}

template <typename Key>
void pair_by(const Tree& reference, const Tree& target, Key key_of, RunPairing& pairing) {
  std::multimap<std::string, std::size_t> targets;
  for (std::size_t t = 0; t < target.parts.size(); ++t) targets.emplace(key_of(target.parts[t]), t);
  for (const auto& [r, t] : pairing.pairs) targets.erase(key_of(target.parts[t]));
  for (std::size_t r = 0; r < reference.parts.size(); ++r) {
    const std::string key = key_of(reference.parts[r]);
    if (targets.count(key) != 1) continue;
    pairing.pairs.emplace_back(r, targets.find(key)->second);
    targets.erase(key);
  }
}

Names names_of_runs(const Tree& tree) {
  Names names;
  for (const Part& part : tree.parts) names.push_back(part.path.empty() ? "." : part.name());
  return names;
}

}  // namespace
}  // namespace align

std::pair<formats::Tree, formats::Tree> split_sides(const formats::Tree& both, Facts& notes) {
  const auto size_of_part = [](const formats::Part& part) { return part.source.entries.size(); };
  const TensorSource& largest = std::ranges::max_element(both.parts, {}, size_of_part)->source;
  Names marks = align::marks_of_parts(both);
  // A folder for each layer or sample may hold both sides' files.
  const bool paths_tell = std::ranges::any_of(marks, [](const auto& mark) { return align::authority_of(mark) != 0; });
  const Names in_names = marks.size() > 1 && paths_tell ? Names() : align::marks_of_names(largest, true);
  const bool by_path = marks.size() > 1 && in_names.size() < 2;
  if (!by_path) marks = in_names;
  if (marks.size() < 2) marks = align::marks_of_names(largest, false);
  if (marks.size() < 2) {
    throw Error("{} holds one side only, as far as its names tell. Give the reference and the target.", both.label);
  }
  // Polygraphy itself compares its runners in the order in which it saved them.
  align::rank(marks, both, by_path && both.parts[0].is_run);
  const std::string& reference = marks.front();
  const std::string& target = marks.back();
  notes.emplace_back(AlignFact{align_facts::SidesToldApart{both.label, reference, target}});
  if (by_path) return {align::side_by_path(both, reference), align::side_by_path(both, target)};
  return {align::side_by_name(both, reference, target), align::side_by_name(both, target, reference)};
}

RunPairing pair_runs(const formats::Tree& reference, const formats::Tree& target, Facts& notes) {
  if (reference.parts.size() == 1 && target.parts.size() == 1) return {{{0, 0}}};
  RunPairing pairing;
  const Names references = align::names_of_runs(reference);
  const Names targets = align::names_of_runs(target);
  align::pair_by(
      reference, target, [](const formats::Part& part) { return part.name(); }, pairing);
  const std::size_t named_alike = pairing.pairs.size();
  if (named_alike < references.size()) align::pair_by(reference, target, align::numbers_of, pairing);
  if (pairing.pairs.empty() && references.size() == targets.size()) {
    for (std::size_t i = 0; i < targets.size(); ++i) pairing.pairs.emplace_back(i, i);
  }
  if (pairing.pairs.empty()) {
    const bool in_target = targets.size() > references.size();
    const Names& runs = in_target ? targets : references;
    const std::string& label = in_target ? target.label : reference.label;
    throw Error(
        "{} holds several runs ({}), and whydiff cannot tell which of them matches the other dump. Choose one, as in "
        "'{}#{}'.",
        label, listed(runs, 4), label, runs[0]);
  }
  NamePairs inferred;
  for (std::size_t i = named_alike; i < pairing.pairs.size(); ++i) {
    inferred.emplace_back(references[pairing.pairs[i].first], targets[pairing.pairs[i].second]);
  }
  if (!inferred.empty()) notes.emplace_back(AlignFact{align_facts::RunsPaired{inferred}});
  std::ranges::sort(pairing.pairs);
  pairing.unpaired_reference = references;
  pairing.unpaired_target = targets;
  for (const auto& [r, t] : pairing.pairs) pairing.unpaired_reference[r] = pairing.unpaired_target[t] = "";
  std::erase(pairing.unpaired_reference, "");
  std::erase(pairing.unpaired_target, "");
  return pairing;
}

}  // namespace whydiff
