#include "render/wording/region.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace whydiff {
namespace {

std::string axis_noun(std::int64_t axis, std::int64_t rank) {
  if (rank == 1) return "position";
  if (axis == rank - 1) return "column";
  if (axis == rank - 2) return "row";
  if (axis == 0) return "batch item";
  return axis == 1 ? "channel" : "slice";
}

std::string axis_text(const Location::Axis& axis, std::int64_t rank) {
  Names spans;
  for (const auto [first, last] : axis.spans) {
    spans.push_back(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last));
  }
  const bool is_single = axis.spans.front().first == axis.spans.back().last;
  return fmt::format("{}{} {}{}", axis_noun(axis.axis, rank), is_single ? "" : "s",
                     joined(spans, spans.size() == 2 ? " and " : "/"),
                     spans.size() == 1 && axis.reaches_end ? " (the last)" : "");
}

std::string place_text(const Location& location) {
  Names parts;
  for (const Location::Axis& axis : location.axes) parts.push_back(axis_text(axis, location.rank));
  if (location.border > 0)
    parts.push_back(location.border == 1 ? "the outermost rows and columns"
                                         : fmt::format("the outer {} rows and columns", location.border));
  if (const auto& span = location.positions) parts.push_back(fmt::format("positions {}-{}", span->first, span->last));
  return joined(parts, ", ");
}

}  // namespace

std::string share_text(const Location& location) {
  return fmt::format("{} of {}", with_commas(location.count), counted(location.total, "value"));
}

std::string where_text(const Location& location) {
  return location.is_scattered() ? ""
                                 : fmt::format(", {}in {}", location.count == 1 ? "" : "all ", place_text(location));
}

void add_location(const Location& location, Evidence& evidence) {
  evidence.push_back({"count", location.count});
  if (!location.is_scattered()) evidence.push_back({"where", place_text(location)});
}

std::string factor_text(double factor) {
  const double digits = 3 - std::floor(std::log10(std::abs(factor - 1)));
  return fmt::format("{:.{}g}", factor, static_cast<int>(std::clamp(digits, 4.0, 17.0)));
}

std::string range_advice(Cause cause, DType type, const std::string& subject) {
  if (cause == Cause::overflow) {
    return fmt::format("Keep {} and what reads its result in {}, or scale its input down.", subject,
                       type == DType::f16 ? "f32 or bf16" : "a wider type");
  }
  return fmt::format("Keep {} and what reads its result in {}, or scale the values up past {:.2g}.", subject,
                     type == DType::f16 ? "f32 or bf16" : "a wider type", format_of(type).smallest_normal);
}

}  // namespace whydiff
