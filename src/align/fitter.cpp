// Each tensor is surveyed by itself. Those whose values leave no doubt then vote, and the votes settle the rest.

#include <algorithm>
#include <map>
#include <set>

#include "align/agreement.h"
#include "align/fit.h"
#include "align/readings.h"
#include "align/thresholds.h"
#include "core/error.h"
#include "core/parallel.h"

namespace whydiff {
namespace align {
namespace {

using align_facts::Basis;
using formats::Layout;
using Outcome = Fit::Outcome;
using Readings = std::vector<Reading>;

Misfit::Ambiguous choices_among(const Readings& readings, const Fit& fit) {
  Misfit::Ambiguous ambiguous;
  for (const Reading& reading : readings) {
    const Misfit::Ambiguous::Choice choice{fit.own.is_typed ? std::nullopt : std::optional(reading.dtype),
                                           reading.arrangement.layout};
    if (std::ranges::count(ambiguous.choices, choice) == 0) ambiguous.choices.push_back(choice);
  }
  return ambiguous;
}

bool is_as_stored(const Fit& fit, const Reading& reading) {
  return fit.own.is_typed && reading.dtype == fit.own.dtype && reading.arrangement.layout == Layout::plain &&
         fit.has_due_extents();
}

/// Keeps the readings that pass, unless none does.
template <typename Predicate>
void prefer(Readings& readings, Predicate passes) {
  if (std::ranges::any_of(readings, passes)) std::erase_if(readings, std::not_fn(passes));
}

/// Drops the readings that have far fewer votes than another.
template <typename Votes>
void follow(Readings& readings, Votes votes_for) {
  std::int64_t most = 0;
  for (const Reading& reading : readings) most = std::max(most, votes_for(reading));
  prefer(readings, [&](const Reading& reading) { return kVoteRatio * votes_for(reading) > most; });
}

/// Devices lay out images and sequences differently, but tile every matrix alike.
std::size_t family_of(const formats::Arrangement& arrangement) {
  return arrangement.layout == Layout::fractal_nz ? 0 : arrangement.wanted.size();
}

/// What tells apart two arrangements of one layout: whether the channels are wanted last, and the size of a block.
std::pair<bool, std::int64_t> variant_of(const formats::Arrangement& arrangement) {
  const bool has_blocks = arrangement.stored.size() > arrangement.wanted.size();
  return {arrangement.channel_axis + 1 == arrangement.wanted.size(), has_blocks ? arrangement.stored.back() : 0};
}

template <typename Key>
std::int64_t votes_in(const std::map<Key, std::int64_t>& votes, const Key& key) {
  return votes.contains(key) ? votes.at(key) : 0;
}

class Fitter {
 public:
  Fitter(std::vector<Fit>& fits, bool needs_proof) : fits_(fits), needs_proof_(needs_proof), surveys_(fits.size()) {}

  void fit_all() {
    std::vector<std::size_t> open;
    for (std::size_t i = 0; i < fits_.size(); ++i) {
      if (!settle_by_outline(i)) open.push_back(i);
    }
    parallel_for(std::ssize(open), [&](std::int64_t k) {
      try {
        surveys_[open[k]] = survey(fits_[open[k]]);
      } catch (const Error& error) {
        fits_[open[k]].outcome = Outcome::unreadable;
        fits_[open[k]].problem = Misfit{.why = Misfit::Unreadable{error.what()}};
      }
    });
    std::erase_if(open, [&](std::size_t i) { return fits_[i].outcome == Outcome::unreadable; });
    for (const std::size_t i : open) vote(fits_[i], surveys_[i]);
    for (const std::size_t i : open) decide(i);
    review_inputs();
  }

 private:
  /// The usual case, which must not cost a second look at the file.
  bool settle_by_outline(std::size_t i) {
    const Fit& fit = fits_[i];
    if (!fit.own.is_typed || !fit.has_due_extents()) return false;
    if (may_encode_floats(fit.own.dtype) && is_float(fit.due.dtype) && !fit.agrees) return false;
    if (fit.due.shape.size() < 3 || is_flat(fit.due.shape)) return true;
    auto [known, is_new] = has_lookalike_.try_emplace(fit.due.shape);
    if (is_new) {
      const auto all = formats::arrangements(fit.due.shape, fit.due.shape);
      known->second = std::ranges::any_of(all, [](const auto& a) {
        return a.layout != Layout::plain && a.layout != Layout::fractal_nz && formats::squeezed(a.stored).size() > 1 &&
               !std::ranges::is_sorted(long_axes_in_order(a));
      });
    }
    if (known->second && (!fit.agrees || fit.stated)) return false;
    layout_votes_[{fit.due.shape.size(), Layout::plain}] += fit.is_input ? 1 : kInnerVote;
    voters_[fit.due.shape.size()] += fit.is_input ? 1 : kInnerVote;
    if (!fit.is_input) first_plain_ = std::min(first_plain_, i);
    return true;
  }

  static Shape long_axes_in_order(const formats::Arrangement& arrangement) {
    Shape order = arrangement.order;
    std::erase_if(order, [&](std::int64_t axis) { return arrangement.stored[axis] == 1; });
    return order;
  }

  /// A tensor votes if its own values leave no doubt.
  void vote(const Fit& fit, const Survey& survey) {
    const Readings& readings = survey.readings;
    const auto agrees = [&](const Reading& r) { return r.is_borne_out && r.digest == readings[0].digest; };
    if (readings.empty() || !std::ranges::all_of(readings, agrees)) return;
    const std::int64_t weight = fit.is_input ? 1 : kInnerVote;
    std::map<Layout, std::size_t> layouts;
    std::set<DType> types;
    for (const Reading& reading : readings) {
      layouts[reading.arrangement.layout] = family_of(reading.arrangement);
      types.insert(reading.dtype);
    }
    if (types.size() == 1 && readings[0].is_near && is_float(fit.due.dtype)) type_votes_[readings[0].dtype] += weight;
    has_padding_ = has_padding_ || readings[0].arrangement.is_padded();
    if (layouts.size() > 1 && layouts.contains(Layout::plain)) return;
    voters_[fit.due.shape.size()] += weight;
    for (const Reading& reading : readings) variant_votes_[variant_of(reading.arrangement)] += weight;
    for (const auto& [layout, family] : layouts) {
      layout_votes_[{family, layout}] += weight;
      if (!fit.has_due_extents()) shown_by_shape_.insert(layout);
    }
  }

  std::int64_t layout_votes(const Reading& reading) const {
    const formats::Arrangement& arrangement = reading.arrangement;
    const bool all_plain =
        std::ranges::all_of(layout_votes_, [](const auto& vote) { return vote.first.second == Layout::plain; });
    if (all_plain) return !layout_votes_.empty() && arrangement.layout == Layout::plain ? 1 : 0;
    return votes_in(layout_votes_, std::pair(family_of(arrangement), arrangement.layout));
  }

  bool lacks_evidence(const Fit& fit, const Reading& reading) const {
    const bool has_type = !reading.has_odd_type || reading.is_near || type_votes_.contains(reading.dtype);
    const bool is_plain = reading.arrangement.layout == Layout::plain;
    const bool is_usual = !reading.has_odd_arrangement && (is_plain || !needs_proof_ || fit.stated);
    const bool like_others = reading.arrangement.is_padded() ? has_padding_ && (is_plain || layout_votes(reading) > 0)
                                                             : !is_plain && layout_votes(reading) > 0;
    return !has_type || !(is_usual || reading.is_borne_out || like_others);
  }

  /// Values that lie transposed under the right shape are a fault, unless the dump has that layout elsewhere.
  bool would_hide_a_fault(std::size_t i, const Reading& reading) const {
    const Fit& fit = fits_[i];
    const Layout layout = reading.arrangement.layout;
    if (layout == Layout::plain || !fit.has_due_extents() || fit.stated || shown_by_shape_.contains(layout))
      return false;
    return first_plain_ < i || formats::squeezed(fit.due.shape).size() < 3;
  }

  /// If all inner tensors of a rank lie so, neither a fault nor a layout can be claimed.
  bool may_be_habit(std::size_t i, const Reading& reading) const {
    const std::size_t family = family_of(reading.arrangement);
    return would_hide_a_fault(i, reading) && layout_votes(reading) >= kLeastTransposed * kInnerVote &&
           votes_in(layout_votes_, std::pair(family, Layout::plain)) < kInnerVote;
  }

  /// Returns whether that ruled any reading out.
  bool follow_others(const Fit& fit, Readings& readings) const {
    const std::size_t before = readings.size();
    follow(readings, [&](const Reading& r) { return votes_in(type_votes_, r.dtype); });
    // A tensor with few channels votes for NHWC and NC1HWC0 alike, so the wrong one can get most of the votes.
    const std::int64_t everyone = votes_in(voters_, fit.due.shape.size());
    prefer(readings, [&](const Reading& r) { return everyone > 0 && layout_votes(r) >= everyone; });
    follow(readings, [&](const Reading& r) { return layout_votes(r); });
    // Tensors that are stored as they are wanted say nothing about variants.
    const auto is_plain = [](const Reading& r) { return r.arrangement.layout == Layout::plain; };
    if (std::ranges::all_of(readings, is_plain) || std::ranges::none_of(readings, is_plain)) {
      follow(readings, [&](const Reading& r) { return votes_in(variant_votes_, variant_of(r.arrangement)); });
    }
    return readings.size() < before;
  }

  void decide(std::size_t i) {
    Fit& fit = fits_[i];
    const Survey& survey = surveys_[i];
    if (!survey.other_order.empty()) return give_up(fit, Misfit::Transposed{survey.other_order});
    Readings readings = survey.readings;
    const auto habit = std::ranges::find_if(readings, [&](const Reading& r) { return may_be_habit(i, r); });
    if (habit != readings.end()) return give_up(fit, Misfit::LayoutOrFault{habit->arrangement.layout});
    std::erase_if(readings, [&](const Reading& r) { return lacks_evidence(fit, r) || would_hide_a_fault(i, r); });
    if (readings.empty()) return decide_without_readings(fit, survey);

    const bool by_values = readings[0].is_borne_out && (survey.narrowed || readings[0].has_odd_type);
    fit.basis = fit.stated ? Basis::map : by_values ? Basis::values : Basis::shapes;
    if (follow_others(fit, readings) && !readings[0].is_borne_out && !fit.stated) fit.basis = Basis::other_tensors;
    prefer(readings, [&](const Reading& r) { return r.dtype == survey.likely_type; });
    prefer(readings, [&](const Reading& r) { return r.dtype == fit.due.dtype; });
    prefer(readings, [&](const Reading& r) { return is_as_stored(fit, r); });

    Reading& first = readings[0];
    const auto is_as_good = [&](const Reading& r) { return r.digest == first.digest || (r.is_near && first.is_near); };
    if (looks_quantized(fit, survey, first)) return give_up(fit, Misfit::Quantized{fit.own.dtype});
    if (!std::ranges::all_of(readings, is_as_good)) return give_up(fit, choices_among(readings, fit));
    // One block of NC1HWC0 may move nothing.
    if (!first.arrangement.is_padded() && std::ranges::is_sorted(long_axes_in_order(first.arrangement)) &&
        (first.arrangement.layout == Layout::blocked || first.arrangement.layout == Layout::blocked_slices) &&
        std::ssize(fit.own.shape) <= std::ssize(fit.due.shape)) {
      first.arrangement = formats::plain_arrangement(fit.due.shape);
    }
    if (is_as_stored(fit, first)) return;
    fit.outcome = Outcome::changed;
    fit.dtype = first.dtype;
    fit.arrangement = first.arrangement;
  }

  static void decide_without_readings(Fit& fit, const Survey& survey) {
    if (!fit.own.is_typed) {
      give_up(fit, Misfit::Untyped{element_count(fit.own.shape)});
    } else if (!fit.has_due_extents()) {
      fit.outcome = Outcome::unrelated;
    } else if (looks_quantized(fit, survey, {fit.own.dtype})) {
      give_up(fit, Misfit::Quantized{fit.own.dtype});
    }
  }

  static bool looks_quantized(const Fit& fit, const Survey& survey, const Reading& reading) {
    return may_encode_floats(reading.dtype) && is_float(fit.due.dtype) && survey.guide_has_fractions &&
           !reading.is_near;
  }

  static void give_up(Fit& fit, Misfit::Why why) {
    fit.outcome = fit.own.is_typed ? Outcome::in_doubt : Outcome::unreadable;
    fit.problem = Misfit{fit.entry->origin, fit.due.shape, std::move(why)};
  }

  /// Whether the first inner tensor of floats is near its guide, which it would not be after a slip.
  bool starts_right() const {
    const auto first = std::ranges::find_if(fits_, [](const Fit& fit) {
      return !fit.is_input && is_float(fit.due.dtype) && !fit.problem && fit.outcome != Outcome::unrelated;
    });
    if (first == fits_.end()) return false;
    try {
      const Guide guide(first->guide->open());
      const formats::Reader reader = for_sampling(first->fitted().open());
      return guide.is_near(guide.sample(*reader, formats::plain_arrangement(first->due.shape)));
    } catch (const Error&) {
      // Measuring it reports why.
      return false;
    }
  }

  /// What only an input shows may be a slip in preprocessing, which is for the diagnosis to find.
  void review_inputs() {
    const auto is_moved = [](const Fit& fit) { return fit.arrangement && fit.arrangement->layout != Layout::plain; };
    const auto is_quantized = [](const Fit& fit) {
      return fit.problem && std::holds_alternative<Misfit::Quantized>(fit.problem->why);
    };
    const auto any_inner = [&](const auto& holds) {
      return std::ranges::any_of(fits_, [&](const Fit& fit) { return !fit.is_input && holds(fit); });
    };
    for (Fit& fit : fits_) {
      if (!fit.is_input) continue;
      fit.has_layout_of_its_own = is_moved(fit) && !is_flat(fit.own.shape) && !fit.stated && !any_inner(is_moved);
      if (!is_quantized(fit) || any_inner(is_quantized) || starts_right()) continue;
      fit.outcome = fit.has_due_extents() ? Outcome::as_stored : Outcome::unrelated;
      fit.problem.reset();
    }
  }

  std::vector<Fit>& fits_;
  bool needs_proof_;
  std::vector<Survey> surveys_;
  /// Whether another layout has the same shape, as for a cube.
  std::map<Shape, bool> has_lookalike_;
  /// By family.
  std::map<std::pair<std::size_t, Layout>, std::int64_t> layout_votes_;
  /// By rank.
  std::map<std::size_t, std::int64_t> voters_;
  std::map<std::pair<bool, std::int64_t>, std::int64_t> variant_votes_;
  std::map<DType, std::int64_t> type_votes_;
  std::set<Layout> shown_by_shape_;
  bool has_padding_ = false;
  std::size_t first_plain_ = -1;
};

}  // namespace
}  // namespace align

void fit_to_guides(std::vector<Fit>& fits, bool needs_proof) { align::Fitter(fits, needs_proof).fit_all(); }

}  // namespace whydiff
