#include "exact/open_numbers.h"

#include <algorithm>
#include <cmath>

#include "exact/open.h"
#include "exact/scope.h"

namespace whydiff::exact {

Value extremes(const Call& call, const Reals& y) {
  const auto is_nan = [](double value) { return std::isnan(value); };
  // With nobody to tell, NaN propagates as it does everywhere else.
  if (call.scope().hooks().on_undefined && std::ranges::any_of(y, is_nan))
    report_undefined(call, 0, mapped(y, is_nan).tensor(), "");
  return y.as(call.type(0));
}

Value in_input_type(const Call& call, const Reals& y) {
  const DType type = call.type(0);
  if (is_float(type)) return y.as(type);
  const bool has_fractions = std::ranges::any_of(y, [](double value) { return value - std::floor(value) > 0; });
  const std::size_t rule =
      has_fractions ? open_answer(call, {"how a fraction becomes an integer", {"toward zero", "to nearest", "down"}})
                    : 0;
  const Reals whole = mapped(y, [=](double value) {
    return rule == 0 ? std::trunc(value) : rule == 1 ? std::nearbyint(value) : std::floor(value);
  });
  const Reals misfits = mapped(whole, [=](double value) { return !fits(value, type) || std::abs(value) >= 0x1p53; });
  report_undefined(call, 0, misfits.tensor(), "a result that does not fit its integer type is undefined");
  return whole.as(type);
}

}  // namespace whydiff::exact
