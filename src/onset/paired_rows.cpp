// Pairs are first measured as they are stored, which is all that most dumps need: no file is opened just to learn its
// shape. Only those that turn out to differ in type or layout are looked at again.

#include "onset/paired_rows.h"

#include <algorithm>

#include "align/readings.h"
#include "align/thresholds.h"
#include "findings/facts/onset.h"
#include "findings/rows.h"
#include "formats/kind.h"

namespace whydiff {
namespace {

/// What concerns one side.
struct Half {
  WrongSide side;
  TensorEntry TensorPair::*entry;
  const Described& described;
  /// For each pair, once it has been opened.
  std::vector<std::optional<Outline>> outlines;
  /// The tensors that are fitted to the other side's, and their pairs.
  std::vector<Fit> fits;
  std::vector<std::size_t> rows;
};

/// Whether the reference is the side that a device has packed. Usually the target is.
bool reference_needs_fitting(const Outline& reference, const Outline& target) {
  if (reference.is_typed != target.is_typed) return target.is_typed;
  if (may_encode_floats(reference.dtype) && is_float(target.dtype)) return true;
  if (reference.shape == target.shape) return false;
  const bool only_reference_is_flat = align::is_flat(reference.shape) && !align::is_flat(target.shape);
  if (only_reference_is_flat && element_count(reference.shape) >= element_count(target.shape)) return true;
  return formats::arrangements(target.shape, reference.shape).empty();
}

class Measurer {
 public:
  Measurer(Pairing& pairing, const Described& reference, const Described& target, const Options& options,
           Report& report)
      : pairs_(pairing.pairs),
        options_(options),
        report_(report),
        halves_{{{WrongSide::reference, &TensorPair::reference, reference},
                 {WrongSide::target, &TensorPair::target, target}}} {}

  Names measure(AsStored stored, std::size_t shown) {
    adopt(std::move(stored));
    std::vector<std::size_t> again = assume_types(shown);
    for (std::size_t i = 0; i < pairs_.size(); ++i) choose_side(i);
    for (Half& half : halves_) fit_to_guides(half.fits, false);
    for (Half& half : halves_) {
      for (std::size_t k = 0; k < half.fits.size(); ++k) {
        const Fit& fit = half.fits[k];
        if (fit.outcome == Fit::Outcome::as_stored || fit.outcome == Fit::Outcome::unrelated) continue;
        TensorEntry& entry = pairs_[half.rows[k]].*half.entry;
        if (fit.has_layout_of_its_own) stored_inputs_.emplace(half.rows[k], entry);
        entry = fit.fitted();
        again.push_back(half.rows[k]);
      }
    }
    measure_again(again);
    if (!stored_inputs_.empty() && fails_from_the_start()) restore_inputs();
    return conclude(shown);
  }

 private:
  void adopt(AsStored stored) {
    report_.tensors = std::move(stored.rows);
    for (std::size_t side = 0; side < halves_.size(); ++side) halves_[side].outlines = std::move(stored.outlines[side]);
  }

  void measure_again(std::vector<std::size_t> rows) {
    std::ranges::sort(rows);
    rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
    std::vector<EntryPair> entries;
    std::vector<TensorRow> fresh;
    for (const std::size_t i : rows) {
      const TensorRow& row = report_.tensors[i];
      entries.push_back({pairs_[i].reference, pairs_[i].target});
      fresh.push_back({row.index, row.name, row.node, row.op_type, row.role});
    }
    measure_rows(entries, options_, fresh);
    for (std::size_t k = 0; k < rows.size(); ++k) report_.tensors[rows[k]] = std::move(fresh[k]);
  }

  /// Where neither side says its type, the name of a file may. Returns those pairs.
  std::vector<std::size_t> assume_types(std::size_t shown) {
    std::vector<std::size_t> rows;
    std::map<DType, Names> assumed;
    for (std::size_t i = 0; i < pairs_.size(); ++i) {
      const auto is_untyped = [&](const Half& half) { return half.outlines[i] && !half.outlines[i]->is_typed; };
      for (Half& half : halves_) {
        if (!std::ranges::all_of(halves_, is_untyped)) break;
        const std::optional<TensorEntry> typed = in_likely_type(pairs_[i].*half.entry);
        if (!typed) continue;
        pairs_[i].*half.entry = *typed;
        const Outline& outline = half.outlines[i].emplace(outline_of(typed->open()));
        assumed[outline.dtype].push_back(pairs_[i].name);
        rows.push_back(i);
      }
    }
    for (const auto& [dtype, names] : assumed) {
      report_.notes.emplace_back(OnsetFact{onset_facts::TypeFromPath{dtype, names, shown}});
    }
    return rows;
  }

  void choose_side(std::size_t i) {
    const std::optional<Outline>& reference = halves_[0].outlines[i];
    const std::optional<Outline>& target = halves_[1].outlines[i];
    if (!reference || !target || (!reference->is_typed && !target->is_typed)) return;
    const TensorPair& pair = pairs_[i];
    const auto reference_layout = halves_[0].described.layout_of(pair.reference);
    const auto target_layout = halves_[1].described.layout_of(pair.target);
    const bool only_reference_stated = reference_layout && !target_layout && target->is_typed && reference->is_typed;
    const bool fits_reference = only_reference_stated || reference_needs_fitting(*reference, *target);
    Half& half = halves_[fits_reference ? 0 : 1];
    const std::optional<Metrics>& metrics = report_.tensors[i].metrics;
    half.rows.push_back(i);
    Fit& fit = half.fits.emplace_back(Fit{pair.name, &pair.target, &pair.reference, *target, *reference});
    if (fits_reference) std::swap(fit.entry, fit.guide);
    if (fits_reference) std::swap(fit.own, fit.due);
    fit.is_reference = fits_reference;
    fit.is_input = pair.role == Role::input;
    fit.agrees = metrics && error_level(*metrics) < align::kAgreesAsStored;
    fit.stated = fits_reference ? reference_layout : target_layout;
    if (reference_layout && reference_layout == target_layout) fit.stated = formats::Layout::plain;
  }

  /// Whether the first tensor after the inputs fails, and an output does too.
  bool fails_from_the_start() const {
    const std::vector<TensorRow>& rows = report_.tensors;
    const auto first =
        std::ranges::find_if(rows, [](const TensorRow& row) { return row.metrics && row.role != Role::input; });
    return first != rows.end() && !first->meets_requirement && std::ranges::any_of(rows, [](const TensorRow& row) {
             return row.role == Role::output && row.metrics && !row.meets_requirement;
           });
  }

  /// The device was fed these in the wrong layout, which must not be hidden.
  void restore_inputs() {
    std::vector<std::size_t> rows;
    for (Half& half : halves_) {
      for (std::size_t k = 0; k < half.fits.size(); ++k) {
        if (!half.fits[k].has_layout_of_its_own) continue;
        half.fits[k].outcome = Fit::Outcome::unrelated;
        pairs_[half.rows[k]].*half.entry = stored_inputs_.at(half.rows[k]);
        rows.push_back(half.rows[k]);
      }
    }
    measure_again(rows);
  }

  Names conclude(std::size_t shown) {
    // A tensor whose layout is in doubt is left unjudged, and is no bad file.
    std::vector<bool> is_in_doubt(pairs_.size());
    for (const Half& half : halves_) {
      for (Fact& note : describe_fits(half.fits, half.side, shown)) report_.notes.push_back(std::move(note));
      for (std::size_t k = 0; k < half.fits.size(); ++k) {
        if (half.fits[k].outcome == Fit::Outcome::in_doubt) is_in_doubt[half.rows[k]] = true;
      }
    }
    Names messages;
    for (std::size_t i = 0; i < pairs_.size(); ++i) {
      const std::string* message = why_unreadable(report_.tensors[i]);
      if (message != nullptr && !is_in_doubt[i]) messages.push_back(*message);
    }
    return messages;
  }

  std::vector<TensorPair>& pairs_;
  const Options& options_;
  Report& report_;
  std::array<Half, 2> halves_;
  std::map<std::size_t, TensorEntry> stored_inputs_;
};

}  // namespace

AsStored measure_as_stored(std::span<const TensorPair> pairs, const Options& options) {
  const auto watched = [](const TensorEntry& entry, std::optional<Outline>& outline) {
    return TensorEntry{"", "", [&entry, &outline] {
                         formats::Reader reader = entry.open();
                         outline = outline_of(reader);
                         return reader;
                       }};
  };
  AsStored stored;
  for (auto& outlines : stored.outlines) outlines.resize(pairs.size());
  stored.rows.reserve(pairs.size());
  std::vector<EntryPair> entries;
  entries.reserve(pairs.size());
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    stored.rows.push_back({pairs[i].index, pairs[i].name});
    entries.push_back(
        {watched(pairs[i].reference, stored.outlines[0][i]), watched(pairs[i].target, stored.outlines[1][i])});
  }
  measure_rows(entries, options, stored.rows);
  return stored;
}

Names settle_pairs(Pairing& pairing, AsStored stored, const Described& reference, const Described& target,
                   const Options& options, std::size_t shown, Report& report) {
  Names unreadable = Measurer(pairing, reference, target, options, report).measure(std::move(stored), shown);
  formats::add_damage(reference.source, pairing.unpaired_reference, unreadable);
  formats::add_damage(target.source, pairing.unpaired_target, unreadable);
  return unreadable;
}

}  // namespace whydiff
