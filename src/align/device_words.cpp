#include "align/device_words.h"

#include <algorithm>
#include <functional>
#include <iterator>

#include "align/words.h"

namespace whydiff::align {
namespace {

/// No model numbers its layers with this many digits on every tensor alike.
constexpr std::size_t kDigitsOfAnId = 4;

/// One way to trim one side.
class TrimmedNames {
 public:
  TrimmedNames(const Naming& naming, const Trim& trim) : naming_(&naming), trim_(trim) {}

  const Trim& trim() const { return trim_; }
  std::size_t length() const { return trim_.prefix + trim_.suffix; }

  /// The hashes of its stems, sorted.
  const std::vector<std::size_t>& keys() {
    if (!keys_.empty()) return keys_;
    for (std::size_t i = 0; i < naming_->size(); ++i) {
      keys_.push_back(std::hash<std::string>()(loosest_key(naming_->stem(i, trim_).text)));
    }
    std::ranges::sort(keys_);
    return keys_;
  }

  /// Whether the removed words can be this side's mark, and not part of what its tensors are called.
  bool marks_side(const TrimmedNames& other) const {
    return marks_side(removed(false), other, false) && marks_side(removed(true), other, true);
  }

 private:
  Names removed(bool at_end) const {
    const Names& words = at_end ? naming_->suffix() : naming_->prefix();
    return {words.begin(), words.begin() + (at_end ? trim_.suffix : trim_.prefix)};
  }

  bool marks_side(Names words, const TrimmedNames& other, bool at_end) const {
    if (words.empty()) return true;
    const std::string innermost = words.back();
    for (const std::string& shared : other.removed(at_end)) std::erase(words, shared);
    if (words.empty()) return true;
    // "block_0" and "block_1" are different tensors, while "cuda_0" is a device.
    if (std::ranges::all_of(words, is_number)) {
      if (std::ranges::any_of(removed(at_end), is_device_word)) return true;
      // TensorFlow ends each name with ":0", and a long number is that of a process or a job.
      const bool is_first_output = at_end && words == Names{"0"} && other.removed(at_end).empty();
      return naming_->size() > 1 && (is_first_output || innermost.size() >= kDigitsOfAnId);
    }
    if (std::ranges::all_of(words, is_device_word)) return true;
    // One name shares every word with itself, so only capitals can suggest a device.
    if (naming_->size() == 1) {
      return words.size() == 1 && std::ranges::none_of(words[0], [](char c) { return c >= 'a' && c <= 'z'; });
    }
    return !other.often_has(innermost, at_end);
  }

  /// More often than a stray file from the other side would explain.
  bool often_has(const std::string& word, bool at_end) const {
    std::size_t count = 0;
    for (std::size_t i = 0; i < naming_->size(); ++i) {
      const Stem stem = naming_->stem(i, trim_);
      const std::vector<std::string_view> words = words_of(stem.text);
      count += !words.empty() && (at_end ? words.back() : words.front()) == word;
    }
    return 5 * count > naming_->size();
  }

  const Naming* naming_;
  Trim trim_;
  std::vector<std::size_t> keys_;
};

std::size_t leading_devices(const Names& words) {
  return std::ranges::find_if_not(words, is_device_word) - words.begin();
}

/// Known device words always go. Other words that both sides share are part of the names.
std::vector<TrimmedNames> candidates_for(const Naming& side, const Naming& other) {
  const auto allowed = [](std::size_t count, const Names& words, const Names& others) {
    return count == leading_devices(words) || (count > leading_devices(words) && words != others);
  };
  std::vector<TrimmedNames> candidates;
  for (const Trim& trim : side.trims()) {
    if (allowed(trim.prefix, side.prefix(), other.prefix()) && allowed(trim.suffix, side.suffix(), other.suffix())) {
      candidates.emplace_back(side, trim);
    }
  }
  return candidates;
}

std::size_t agreeing(TrimmedNames& a, TrimmedNames& b) {
  std::vector<std::size_t> common;
  std::ranges::set_intersection(a.keys(), b.keys(), std::back_inserter(common));
  return common.size();
}

}  // namespace

std::pair<Trim, Trim> trim_device_words(const Naming& reference, const Naming& target) {
  std::vector<TrimmedNames> references = candidates_for(reference, target);
  std::vector<TrimmedNames> targets = candidates_for(target, reference);
  std::vector<std::pair<TrimmedNames*, TrimmedNames*>> choices;
  for (TrimmedNames& a : references) {
    for (TrimmedNames& b : targets) choices.emplace_back(&a, &b);
  }
  std::ranges::stable_sort(choices, {}, [](const auto& both) { return both.first->length() + both.second->length(); });

  std::pair best{references[0].trim(), targets[0].trim()};
  if (choices.size() == 1) return best;
  std::size_t most = 0;
  for (const auto& [a, b] : choices) {
    if (most == std::min(reference.size(), target.size())) break;
    const std::size_t count = agreeing(*a, *b);
    if (count <= most || !a->marks_side(*b) || !b->marks_side(*a)) continue;
    most = count;
    best = {a->trim(), b->trim()};
  }
  return best;
}

}  // namespace whydiff::align
