#include "align/fit.h"

#include <map>

#include "align/readings.h"
#include "core/error.h"
#include "formats/untyped.h"

namespace whydiff {
namespace {

using formats::Layout;
using Outcome = Fit::Outcome;

/// "read as f16 and transposed from NHWC", or nothing.
std::string change_text(const Fit& fit) {
  if (fit.outcome == Outcome::as_stored && fit.own.shape != fit.due.shape) {
    return "compared without regard to axes of extent 1, such as the batch's";
  }
  if (fit.outcome != Outcome::changed || !fit.arrangement) return "";
  const Layout layout = fit.arrangement->layout;
  Names steps;
  if (!fit.own.is_typed || fit.dtype != fit.own.dtype) steps.push_back(fmt::format("read as {}", name_of(fit.dtype)));
  if (layout != Layout::plain) steps.push_back(fmt::format("transposed from {}", name_of(layout)));
  if (fit.arrangement->is_padded()) steps.emplace_back("stripped of padding");
  if (layout == Layout::plain && !fit.arrangement->is_padded() && !(fit.own.is_typed && fit.has_due_extents())) {
    steps.emplace_back("given their partners' shapes");
  }
  return fmt::format("{}, as {}", joined(steps, " and "), fit.reason);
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
  if (!problem.empty()) {
    result.open = [message = problem]() -> formats::Reader { throw Error("{}", message); };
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

Facts describe_fits(const std::vector<Fit>& fits, std::string_view side, std::size_t shown) {
  std::map<std::string, Names> changed;
  Names problems;
  for (const Fit& fit : fits) {
    if (const std::string change = change_text(fit); !change.empty()) changed[change].push_back(fit.name);
    if (fit.outcome == Outcome::in_doubt) problems.push_back(fit.problem);
  }
  Facts notes;
  for (const auto& [change, names] : changed) {
    notes.push_back(fmt::format("In the {}, these were {}: {}.", side, change, listed(names, shown)));
  }
  if (!problems.empty()) {
    const std::string more = fmt::format(" So too for {}.", counted(std::ssize(problems) - 1, "other tensor"));
    notes.push_back("Not compared: " + problems[0] + (problems.size() > 1 ? more : ""));
  }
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
