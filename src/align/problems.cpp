#include "align/problems.h"

#include <fmt/format.h>

#include <algorithm>

namespace whydiff::align {

std::string untyped_problem(const Fit& fit) {
  return fmt::format(
      "{} has {} and does not say their type, and no type or layout makes them agree with the {} of its partner. Give "
      "--dtype, or its dtype, shape and any scale in --map.",
      fit.entry->origin, counted(element_count(fit.own.shape), "byte"), shape_text(fit.due.shape));
}

std::string quantized_problem(const Fit& fit) {
  return fmt::format(
      "{} holds {} integers where its partner has fractions, so it seems to be quantized. Give its scale and "
      "zero_point in --map.",
      fit.entry->origin, name_of(fit.own.dtype));
}

std::string transposed_problem(const Fit& fit, const Shape& order) {
  return fmt::format(
      "{} has its partner's values with the axes in another order, which is no known layout. If that is meant, give "
      "it transpose = [{}] in --map.",
      fit.entry->origin, fmt::join(order, ", "));
}

std::string ambiguous_problem(const Fit& fit, const std::vector<Reading>& readings) {
  Names choices;
  for (const Reading& reading : readings) {
    const formats::Layout layout = reading.arrangement.layout;
    const std::string choice =
        fmt::format("{}{}", fit.own.is_typed ? "" : std::string(name_of(reading.dtype)) + " ", name_of(layout));
    if (std::ranges::count(choices, choice) == 0) choices.push_back(choice);
  }
  return fmt::format(
      "{} has an ambiguous layout: it fits {} in several ways ({}), and neither its values nor the dump's other "
      "tensors tell which. Give its layout in --map.",
      fit.entry->origin, shape_text(fit.due.shape), listed(choices, 4));
}

std::string habit_problem(const Fit& fit, formats::Layout layout) {
  return fmt::format(
      "{} has its partner's shape, but the dump's tensors of that rank lie transposed, which may be a layout or a "
      "fault. Give them layout = \"{}\" in --map, or \"plain\" to judge them as they are.",
      fit.entry->origin, name_of(layout));
}

}  // namespace whydiff::align
