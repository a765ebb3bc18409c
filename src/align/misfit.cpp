#include "align/misfit.h"

#include <fmt/format.h>

#include "core/text.h"

namespace whydiff {
namespace {

Error error_for(const Misfit::Unreadable& why, const Misfit& /*misfit*/) { return Error("{}", why.error); }

Error error_for(const Misfit::Untyped& why, const Misfit& misfit) {
  return Error(
      "{} has {} and does not say their type, and no type or layout makes them agree with the {} of the tensor that it "
      "is compared with. Give "
      "--dtype, or its dtype, shape and any scale in --map.",
      misfit.origin, counted(why.bytes, "byte"), shape_text(misfit.due));
}

Error error_for(const Misfit::Quantized& why, const Misfit& misfit) {
  return Error(
      "{} holds {} integers where the other side has fractions, so it seems to be quantized. Give its scale and "
      "zero_point in --map.",
      misfit.origin, name_of(why.dtype));
}

Error error_for(const Misfit::Transposed& why, const Misfit& misfit) {
  return Error(
      "{} has the other side's values with the axes in another order, which is no known layout. If that is meant, give "
      "it transpose = [{}] in --map.",
      misfit.origin, fmt::join(why.order, ", "));
}

Error error_for(const Misfit::Ambiguous& why, const Misfit& misfit) {
  Names choices;
  for (const auto& [dtype, layout] : why.choices) {
    choices.push_back(dtype ? fmt::format("{} {}", name_of(*dtype), name_of(layout)) : std::string(name_of(layout)));
  }
  return Error(
      "{} has an ambiguous layout: it fits {} in several ways ({}), and neither its values nor the dump's other "
      "tensors tell which. Give its layout in --map.",
      misfit.origin, shape_text(misfit.due), listed(choices, 4));
}

Error error_for(const Misfit::LayoutOrFault& why, const Misfit& misfit) {
  return Error(
      "{} has the other side's shape, but the dump's tensors of that rank lie transposed, which may be a layout or a "
      "fault. Give them layout = \"{}\" in --map, or \"plain\" to judge them as they are.",
      misfit.origin, name_of(why.layout));
}

}  // namespace

Error error_of(const Misfit& misfit) {
  return std::visit([&](const auto& why) { return error_for(why, misfit); }, misfit.why);
}

}  // namespace whydiff
