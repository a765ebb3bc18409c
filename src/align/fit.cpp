#include "align/fit.h"

#include <map>

#include "align/readings.h"
#include "core/error.h"
#include "formats/untyped.h"

namespace whydiff {
namespace {

using formats::Layout;
using Outcome = Fit::Outcome;

align_facts::Conversion conversion_of(const Fit& fit, const formats::Arrangement& arrangement) {
  const bool keeps_type = fit.own.is_typed && fit.dtype == fit.own.dtype;
  const bool keeps_order = arrangement.layout == Layout::plain && !arrangement.is_padded();
  return {keeps_type ? std::nullopt : std::optional(fit.dtype), arrangement.layout, arrangement.is_padded(),
          keeps_order && !(fit.own.is_typed && fit.has_due_extents())};
}

}  // namespace

Outline outline_of(const formats::Reader& reader) {
  return {reader->dtype(), reader->shape(), formats::untyped(reader) == nullptr,
          dynamic_cast<const formats::Coarse*>(reader.get()) != nullptr};
}

bool Fit::has_due_extents() const {
  return own.shape == due.shape || formats::squeezed(own.shape) == formats::squeezed(due.shape);
}

TensorEntry Fit::fitted() const {
  TensorEntry result = *entry;
  if (problem) {
    result.open = [misfit = *problem]() -> formats::Reader { throw error_of(misfit); };
  } else if (outcome == Outcome::changed && arrangement) {
    result.open = [open = entry->open, origin = entry->origin, type = dtype, how = *arrangement] {
      const formats::Reader buffer = align::in_type(open(), type);
      if (!buffer || element_count(buffer->shape()) != element_count(how.stored)) {
        throw Error("{} changed while it was being read. Compare again once it is written.", origin);
      }
      return how.apply(buffer);
    };
  }
  return result;
}

Facts describe_fits(const std::vector<Fit>& fits, WrongSide side, std::size_t shown) {
  using namespace align_facts;
  Names with_unit_axes;
  std::map<std::pair<Conversion, Basis>, Names> changed;
  std::vector<Misfit> doubts;
  for (const Fit& fit : fits) {
    if (fit.outcome == Outcome::as_stored && fit.own.shape != fit.due.shape) with_unit_axes.push_back(fit.name);
    if (fit.outcome == Outcome::changed && fit.arrangement) {
      changed[{conversion_of(fit, *fit.arrangement), fit.basis}].push_back(fit.name);
    }
    if (fit.outcome == Outcome::in_doubt) doubts.push_back(fit.problem.value());
  }
  Facts notes;
  if (!with_unit_axes.empty()) notes.emplace_back(AlignFact{UnitAxesIgnored{side, with_unit_axes, shown}});
  for (const auto& [how, names] : changed)
    notes.emplace_back(AlignFact{Refitted{side, how.first, how.second, names, shown}});
  if (!doubts.empty()) notes.emplace_back(AlignFact{LeftInDoubt{doubts[0], std::ssize(doubts) - 1}});
  return notes;
}

std::optional<TensorEntry> in_likely_type(const TensorEntry& entry) {
  const formats::Reader reader = entry.open();
  const formats::Untyped* bytes = formats::untyped(reader);
  const std::optional<DType> likely = bytes != nullptr ? bytes->likely() : std::nullopt;
  if (!likely) return std::nullopt;
  TensorEntry typed = entry;
  typed.open = [open = entry.open, type = *likely] { return align::in_type(open(), type); };
  return typed;
}

bool may_encode_floats(DType dtype) {
  return dtype == DType::u16 || dtype == DType::i16 || dtype == DType::u8 || dtype == DType::i8;
}

}  // namespace whydiff
