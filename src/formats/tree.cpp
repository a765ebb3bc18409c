#include "formats/tree.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <unordered_set>

#include "core/error.h"
#include "core/name_patterns.h"
#include "formats/bounds.h"
#include "formats/facts.h"

namespace whydiff::formats {
namespace {

/// Whether the name has a number, and one of the words or none before it.
bool counts(std::string_view folder, std::initializer_list<std::string_view> words) {
  const auto number = std::ranges::find_if(folder, is_digit);
  std::string word = lower_case({folder.begin(), number});
  std::erase_if(word, [](char c) { return c < 'a' || c > 'z'; });
  return number != folder.end() && std::ranges::any_of(words, [&](std::string_view known) {
           return known.empty() ? std::ranges::all_of(folder, is_digit) : word.ends_with(known);
         });
}

/// Removes the folders that every path starts or ends with. "step_0" stays, to pair with the other side's.
void drop_shared_folders(std::vector<Part>& parts) {
  for (const bool at_end : {false, true}) {
    std::size_t kept = 0;
    const auto next = [&](Part& part) { return at_end ? part.path.end() - 1 - kept : part.path.begin() + kept; };
    const auto is_shared = [&](Part& part) { return part.path.size() > kept && *next(part) == *next(parts[0]); };
    while (std::ranges::all_of(parts, is_shared)) {
      if (names_a_run(*next(parts[0])) && !is_digit(next(parts[0])->front())) {
        ++kept;
        continue;
      }
      for (Part& part : parts) part.path.erase(next(part));
    }
  }
}

bool shares_a_name(const TensorSource& a, const TensorSource& b) {
  std::unordered_set<std::string_view> names;
  for (const TensorEntry& entry : a.entries) names.insert(entry.name);
  return std::ranges::any_of(b.entries, [&](const TensorEntry& entry) { return names.contains(entry.name); });
}

/// Samples in folders such as cat/ and dog/ repeat each other's names, and are numbered or start from an input.
bool are_samples(const std::vector<Part>& parts) {
  const auto marks_a_run = [](const TensorEntry& entry) {
    return entry.index || is_digit(entry.name[0]) || entry.name.starts_with("out_") || has_word(entry.name, "input");
  };
  return std::ranges::all_of(parts, [&](const Part& part) {
    return !part.path.empty() && part.source.entries.size() > 1 && shares_a_name(parts[0].source, part.source) &&
           std::ranges::any_of(part.source.entries, marks_a_run);
  });
}

/// Whether a subfolder beside a run's own files holds something else, such as an older copy or weights.
bool is_aside(const Part& part, const TensorSource& own, std::size_t tensors_below_its_top) {
  const bool own_are_npy = lower_case(own.entries[0].origin).ends_with(".npy");
  const std::string name = lower_case(part.name());
  if (shares_a_name(own, part.source) && (own_are_npy || part.source.entries.size() > 1)) return true;
  return own_are_npy && own.entries.size() >= tensors_below_its_top && !name.starts_with("out") &&
         !name.starts_with("in");
}

Part merged(std::vector<Part> parts, const std::string& label, Names& ignored) {
  if (parts[0].path.empty()) {
    // Folders that are made of the slashes in names hold a tensor or two each.
    std::map<std::string, std::size_t> below;
    for (const Part& part : parts) {
      if (!part.path.empty()) below[part.path[0]] += part.source.entries.size();
    }
    const auto aside = std::stable_partition(parts.begin() + 1, parts.end(), [&](const Part& part) {
      return part.path.empty() || !is_aside(part, parts[0].source, below[part.path[0]]);
    });
    for (auto part = aside; part != parts.end(); ++part) ignored.push_back(part->name() + "/");
    parts.erase(aside, parts.end());
  }
  if (parts.size() == 1) return std::move(parts[0]);
  TensorSource all{.label = label, .true_names = true};
  for (Part& part : parts) {
    all.true_names = all.true_names && part.source.true_names && part.path.empty();
    for (TensorEntry& entry : part.source.entries) {
      if (!part.path.empty()) entry.name = part.name() + "/" + entry.name;
      all.entries.push_back(std::move(entry));
    }
  }
  return {{}, std::move(all)};
}

}  // namespace

void gather_runs(Tree& tree) {
  drop_shared_folders(tree.parts);
  if (tree.parts.size() == 1) return;
  const bool samples = are_samples(tree.parts);
  std::map<Names, std::vector<Part>> runs;
  for (Part& part : tree.parts) {
    Names run;
    Names groups;
    for (const std::string& folder : part.path) {
      // In layers/0, the number counts layers.
      const bool counts_runs = names_a_run(folder) && (groups.empty() || !is_digit(folder[0]));
      (samples || part.is_run || counts_runs ? run : groups).push_back(folder);
    }
    part.path = groups;
    runs[run].push_back(std::move(part));
  }
  tree.parts.clear();
  Names ignored;
  for (auto& [path, parts] : runs) {
    std::ranges::stable_sort(parts, {}, [](const Part& part) { return !part.path.empty(); });
    Part& run = tree.parts.emplace_back(merged(std::move(parts), tree.label, ignored));
    run.path = path;
    run.is_run = true;
  }
  std::ranges::sort(tree.parts, [](const Part& a, const Part& b) { return precedes_naturally(a.name(), b.name()); });
  if (!ignored.empty()) tree.notes.emplace_back(FormatFact{format_facts::LeftOut{tree.label, ignored}});
}

Tree selected(Tree tree, std::string_view word) {
  const auto lacks_it = [&](const Part& part) { return !has_word(part.name(), word); };
  if (!std::ranges::all_of(tree.parts, lacks_it)) {
    std::erase_if(tree.parts, lacks_it);
  } else {
    for (Part& part : tree.parts) {
      std::erase_if(part.source.entries, [&](const TensorEntry& entry) { return !has_word(entry.name, word); });
    }
    std::erase_if(tree.parts, [](const Part& part) { return part.source.entries.empty(); });
  }
  if (tree.parts.empty()) {
    throw Error("nothing in {} has \"{}\" in its name. `whydiff inspect` lists the names.", tree.label, word);
  }
  tree.label += fmt::format("#{}", word);
  for (Part& part : tree.parts) part.source.label = tree.label;
  return tree;
}

bool has_word(std::string_view text, std::string_view word) {
  const auto is_edge = [&](std::size_t at) {
    return at >= text.size() || std::isalnum(static_cast<unsigned char>(text[at])) == 0;
  };
  for (std::size_t at = 0; (at = text.find(word, at)) != std::string_view::npos; ++at) {
    if (is_edge(at - 1) && is_edge(at + word.size())) return true;
  }
  return false;
}

bool names_a_run(std::string_view folder) {
  return names_a_rank(folder) || counts(folder, {"", "step", "iter", "iteration", "epoch", "sample", "result", "set",
                                                 "batch", "run", "frame", "token", "inference", "request", "case"});
}

bool names_a_rank(std::string_view folder) { return counts(folder, {"rank", "device", "worker", "replica", "proc"}); }

void check_tensor_count(std::size_t count, const std::string& path) {
  if (count > kMaxTensors) {
    throw Error("{} holds more than {} files or tensors. Give a part of it.", path, with_commas(kMaxTensors));
  }
}

}  // namespace whydiff::formats
