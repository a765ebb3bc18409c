#include "align/identify.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "align/candidates.h"
#include "align/facts.h"
#include "align/words.h"

namespace whydiff::align {
namespace {

using Candidates = std::vector<Candidate>;

/// Two runs in f32 agree to this, even deep in a network, and two different tensors do not.
constexpr double kSameInF32 = 1e-3;
/// Nearer than this, distances are rounding and do not rank candidates.
constexpr double kLeastDistance = 1e-5;
/// A tensor with no telling name must be as near as this many times the dump's usual distance, up to a limit.
constexpr double kNoiseRatio = 4;
constexpr double kMostNoise = 0.05;
/// A later tensor takes the place of the named one if it is so many times nearer, or at so much less of an angle.
constexpr double kNearerRatio = 3;
constexpr double kAngleRatio = 1.5;
/// Above this, two tensors are unrelated.
constexpr double kRelatedAngle = 0.7;
/// Candidates within this ratio of the best are as good.
constexpr double kTieRatio = 1.1;
/// Fewer values resemble others by chance.
constexpr std::int64_t kLeastValues = 8;

double distance_of(const Candidate& each) { return std::max(each.likeness.distance, kLeastDistance); }
double angle_of(const Candidate& each) { return std::max(each.likeness.angle, kLeastDistance); }

/// Those that are as good as the best, if that is within the limit.
Candidates best_of(Candidates all, double (*measure)(const Candidate&), double limit) {
  for (const Candidate& each : all) limit = std::min(limit, kTieRatio * measure(each));
  std::erase_if(all, [&](const Candidate& each) { return !(measure(each) <= limit); });
  return all;
}

class Identifier {
 public:
  Identifier(std::vector<Sought>& tensors, const KnownTensors& known)
      : tensors_(tensors), known_(known), finder_(known.entries) {
    for (const Sought& tensor : tensors) {
      if (tensor.known) taken_.insert(*tensor.known);
    }
  }

  /// The compiler's own graph, run in f32, shows what each tensor is.
  void by_unrounded(const std::map<std::string, TensorEntry>& unrounded) {
    std::vector<Candidates> matches(tensors_.size());
    std::size_t last_match = 0;
    for (std::size_t i = 0; i < tensors_.size(); ++i) {
      const auto witness = unrounded.find(tensors_[i].entry.name);
      if (witness == unrounded.end()) continue;
      if (const auto named = tensors_[i].known)
        matches[i] = best_of(finder_.measure(witness->second, {*named}), distance_of, kSameInF32);
      if (matches[i].empty()) matches[i] = best_of(finder_.search(witness->second, true), distance_of, kSameInF32);
      if (!matches[i].empty()) last_match = i;
    }
    for (std::size_t i = 0; i < tensors_.size(); ++i) {
      Sought& tensor = tensors_[i];
      if (!tensor.known || tensor.is_fixed || !unrounded.contains(tensor.entry.name)) continue;
      if (const auto own = std::ranges::find(matches[i], *tensor.known, &Candidate::known); own != matches[i].end()) {
        assign(tensor, *own);
      } else if (i <= last_match && differs(unrounded.at(tensor.entry.name), *tensor.known)) {
        // If nothing later agreed, the conversion itself could be what is wrong.
        release(tensor);
      }
    }
    for (std::size_t i = 0; i < tensors_.size(); ++i) adopt(tensors_[i], matches[i]);
  }

  /// With only the device's own values, a fault must not be mistaken for another meaning.
  void by_own_values() {
    std::vector<double> distances;
    bool has_seen_unrelated = false;
    for (Sought& tensor : tensors_) {
      if (!tensor.known) continue;
      const Candidates candidates = finder_.measure(tensor.entry, reach_of(tensor));
      if (candidates.empty() || candidates[0].known != *tensor.known) continue;
      Candidate best = fused_end(candidates);
      // Where values first go wrong they cannot decide, and compilers fuse what they can. Later ones are replayed.
      const bool is_unrelated = best.likeness.angle > kRelatedAngle && best.likeness.distance > kMostNoise;
      if (is_unrelated && !has_seen_unrelated && known_.foldable_factors) best = candidates.back();
      has_seen_unrelated = has_seen_unrelated || is_unrelated;
      if (!tensor.is_fixed && is_scaled(best)) {
        release(tensor);
        continue;
      }
      if (best.known != *tensor.known) assign(tensor, best);
      if (distance_of(best) < kMostNoise) distances.push_back(distance_of(best));
    }
    std::ranges::sort(distances);
    const double usual = distances.empty() ? kLeastDistance : distances[distances.size() / 2];
    for (Sought& tensor : tensors_) {
      if (tensor.known) continue;
      adopt(tensor,
            best_of(finder_.search(tensor.entry, false), distance_of, std::min(kNoiseRatio * usual, kMostNoise)));
    }
  }

 private:
  bool differs(const TensorEntry& entry, std::size_t known) const {
    const Candidates own = finder_.measure(entry, {known});
    return !own.empty() && std::isfinite(own[0].likeness.distance);
  }

  /// Its named tensor, and the later ones that have no file of their own.
  std::vector<std::size_t> reach_of(const Sought& tensor) const {
    std::vector<std::size_t> reach{tensor.known.value_or(0)};
    if (tensor.is_fixed) return reach;
    for (const std::size_t later : known_.onward(reach[0])) {
      if (!taken_.contains(later)) {
        reach.push_back(later);
      } else if (known_.foldable_factors) {
        break;
      }
    }
    return reach;
  }

  /// The first is the named one.
  static Candidate fused_end(const Candidates& candidates) {
    const Candidate& named = candidates[0];
    Candidates best = best_of(candidates, distance_of, std::min(distance_of(named) / kNearerRatio, kMostNoise));
    if (best.empty()) best = best_of(candidates, angle_of, std::min(angle_of(named) / kAngleRatio, kRelatedAngle));
    return best.empty() ? named : *std::ranges::min_element(best, {}, distance_of);
  }

  /// As a key's projection is, once attention's scale has been folded into its weights.
  bool is_scaled(const Candidate& candidate) const {
    const Likeness& likeness = candidate.likeness;
    if (!known_.foldable_factors || likeness.distance < kMostNoise ||
        kNearerRatio * likeness.angle > likeness.distance) {
      return false;
    }
    return std::ranges::any_of(known_.foldable_factors(candidate.known), [&](double factor) {
      return std::abs(likeness.factor / factor - 1) < std::max(likeness.angle, kSameInF32);
    });
  }

  /// Of tensors with the same values, the one that its name starts with, or else the first that is free.
  void adopt(Sought& tensor, Candidates matches) {
    std::erase_if(matches, [&](const Candidate& each) {
      return taken_.contains(each.known) || element_count(each.arrangement.wanted) < kLeastValues ||
             each.likeness.angle > kRelatedAngle;
    });
    if (tensor.known || matches.empty()) return;
    const std::string key = loose_key(tensor.entry.name);
    const auto named = std::ranges::find_if(
        matches, [&](const Candidate& each) { return key.starts_with(loose_key(known_.entries[each.known].name)); });
    assign(tensor, named == matches.end() ? matches[0] : *named);
  }

  void release(Sought& tensor) {
    if (tensor.known) taken_.erase(*tensor.known);
    tensor.known.reset();
  }

  void assign(Sought& tensor, const Candidate& candidate) {
    release(tensor);
    tensor.known = candidate.known;
    taken_.insert(candidate.known);
    tensor.entry.open = [open = tensor.entry.open, arrangement = candidate.arrangement] {
      formats::Reader buffer = open();
      // A result of another size is for the comparison to find.
      if (element_count(buffer->shape()) != element_count(arrangement.wanted) || !is_float(buffer->dtype()))
        return buffer;
      const bool is_coarse = dynamic_cast<const formats::Coarse*>(buffer.get()) != nullptr;
      return is_coarse ? formats::coarse(arrangement.apply(buffer)->load()) : arrangement.apply(buffer);
    };
  }

  std::vector<Sought>& tensors_;
  const KnownTensors& known_;
  CandidateFinder finder_;
  std::set<std::size_t> taken_;
};

}  // namespace

Facts identify(std::vector<Sought>& tensors, const formats::Clues& clues, const KnownTensors& known,
               const std::string& label) {
  const std::vector<Sought> named = tensors;
  Identifier identifier(tensors, known);
  clues.unrounded.empty() ? identifier.by_own_values() : identifier.by_unrounded(clues.unrounded);
  NamePairs found;
  Names released;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const std::optional<std::size_t> now = tensors[i].known;
    if (now == named[i].known) continue;
    if (now) {
      found.emplace_back(tensors[i].entry.name, known.entries[*now].name);
    } else {
      released.push_back(tensors[i].entry.name);
    }
  }
  Facts notes;
  if (!found.empty()) notes.emplace_back(AlignFact{align_facts::KnownByValues{label, found}});
  if (!released.empty()) notes.emplace_back(AlignFact{align_facts::OtherMeaning{label, released}});
  return notes;
}

}  // namespace whydiff::align
