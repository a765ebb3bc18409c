#include "onset/dead_ends.h"

#include <fmt/core.h>

#include <algorithm>

#include "align/words.h"
#include "core/thresholds.h"
#include "findings/verdict.h"

namespace whydiff {
namespace {

std::string without_number(std::string_view word) {
  return lower_case(word.substr(0, word.find_last_not_of(align::kDigits) + 1));
}

bool is_named_as_end(const std::string& name) {
  const std::vector<std::string_view> words = align::words_of(name);
  const auto is_end_word = [](std::string_view word) {
    const std::string bare = without_number(word);
    return bare.empty() || bare == "out" || bare == "output" || bare == "head";
  };
  return align::says_output(name) || align::says_result(name) ||
         (!words.empty() && !align::is_number(words[0]) && std::ranges::all_of(words, is_end_word));
}

bool lies_beside_dumps(const std::string& name) {
  return name.starts_with("label") || align::loose_key(name) == "image";
}

/// "out_0007__boxes" gives "boxes".
std::string without_counter(const std::string& name) {
  const std::size_t mark = name.find("__");
  return mark == std::string::npos ? name : name.substr(mark + 2);
}

/// The last word of the name that is among these, or that one of them starts, as in "conv2d".
std::string last_word_among(const Trail& trail, std::initializer_list<std::string_view> known) {
  const std::string text = trail.name + " " + trail.op_type;
  const std::vector<std::string_view> words = align::words_of(text);
  for (auto word = words.rbegin(); word != words.rend(); ++word) {
    const std::string bare = without_number(*word);
    for (const std::string_view each : known) {
      if (bare == each || (each.size() > 3 && bare.starts_with(each))) return std::string(each);
    }
  }
  return "";
}

std::string operator_of(const Trail& trail) {
  return last_word_among(
      trail, {"conv",    "matmul",  "gemm",      "linear", "dense",     "fc",        "add",    "sub",    "mul",
              "div",     "pow",     "sqrt",      "exp",    "erf",       "log",       "neg",    "relu",   "leakyrelu",
              "gelu",    "silu",    "tanh",      "act",    "sigmoid",   "softmax",   "clip",   "bn",     "batchnorm",
              "norm",    "ln",      "layernorm", "pool",   "maxpool",   "resize",    "cast",   "where",  "reshape",
              "permute", "squeeze", "unsqueeze", "expand", "transpose", "transdata", "concat", "reduce", "flatten"});
}

std::string stage_of(const Trail& trail) { return last_word_among(trail, {"layer", "block", "stage", "op"}); }

/// Heads of one model end in the same operator, while a consumer is another one, or the next layer.
bool may_feed(const Trail& earlier, const Trail& later) {
  if (earlier.count != later.count) return false;
  const std::string first = operator_of(earlier);
  const std::string second = operator_of(later);
  if (!first.empty() && !second.empty()) return first != second;
  return !stage_of(earlier).empty() && stage_of(earlier) == stage_of(later);
}

bool is_explained(const Course& course, const std::vector<Trail>& trails, std::size_t i) {
  std::size_t seen = 0;
  for (std::size_t later = i + 1; later < trails.size() && seen < kReach; ++later) {
    const Course::Step& step = course.steps[later];
    if (!step.measured || (step.beside_the_data && !step.fails)) continue;
    // A tensor of another size may as well be another head, with noise of its own.
    const double ratio = thresholds::kRecoveredRatio / (trails[i].count == trails[later].count ? 1 : 2);
    const bool carries_on = step.fails || ratio * step.level >= course.steps[i].level;
    if ((seen++ == 0 && carries_on) || may_feed(trails[i], trails[later])) return true;
  }
  return false;
}

}  // namespace

std::vector<std::size_t> find_dead_ends(const Course& course, const std::vector<Trail>& trails,
                                        const std::function<bool(std::size_t)>& is_absorbed) {
  std::vector<std::size_t> ends;
  for (std::size_t i = 0; i < trails.size(); ++i) {
    if (!course.steps[i].fails || !trails[i].may_be_output) continue;
    if (is_named_as_end(trails[i].name) || !(is_explained(course, trails, i) || (is_absorbed && is_absorbed(i)))) {
      ends.push_back(i);
    }
  }
  return ends;
}

Finding dead_end_finding(const Names& tensors, const std::string& error) {
  Finding finding = unmeasured_finding(
      Gap::outputs, tensors.front(),
      fmt::format("It misses the requirement ({}), and may be an output: no later tensor is seen to take it in.",
                  error),
      "Name the model's outputs with --output-nodes. If this is one of them, the target fails.");
  if (tensors.size() > 1) {
    finding.details.push_back(fmt::format("Likewise: {}.", listed({tensors.begin() + 1, tensors.end()}, 3)));
  }
  finding.evidence.push_back({"tensors", tensors});
  return finding;
}

std::optional<Finding> doubt_unpaired(const Pairing& pairing) {
  const auto may_decide = [&](Names names) {
    std::erase_if(names, [](const std::string& name) { return align::says_input(name) || lies_beside_dumps(name); });
    return names;
  };
  const Names ours = may_decide(pairing.unpaired_reference);
  const Names theirs = may_decide(pairing.unpaired_target);
  const bool has_an_end = std::ranges::any_of(pairing.pairs, is_named_as_end, &TensorPair::name);
  const auto ends_in = [](const Names& names) {
    return std::ranges::any_of(names, [](const std::string& name) { return is_named_as_end(without_counter(name)); });
  };
  // The order or a name may show that the output was paired. Otherwise any tensor may be one.
  // Names without a number are in order only among themselves, as a single pair always is.
  const bool is_numbered = pairing.pairs.back().reference.name.find_first_of(align::kDigits) != std::string::npos;
  const bool shows_output = (pairing.ordered && is_numbered) || has_an_end;
  const bool is_mostly_unpaired = std::max(ours.size(), theirs.size()) >= pairing.pairs.size();
  const bool are_misnamed = !ours.empty() && !theirs.empty();
  if (shows_output ? !(ends_in(ours) || (are_misnamed && ends_in(theirs))) : !(is_mostly_unpaired || are_misnamed)) {
    return std::nullopt;
  }
  return unmeasured_finding(
      Gap::tensors, "",
      fmt::format(
          "{} of the reference and {} of the target have no partner, and may include the outputs. Only {} paired.",
          counted(ours.size(), "tensor"), with_commas(theirs.size()), with_commas(pairing.pairs.size())),
      "Give the files the same names on both sides, pair them with --map, or name the tensors that decide with "
      "--output-nodes.");
}

}  // namespace whydiff
