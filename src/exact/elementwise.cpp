#include "exact/elementwise.h"

#include "exact/scalar.h"

namespace whydiff::exact {

Value sum_of(const Value& a, const Value& b) {
  require_alike(a, b);
  if (is_float(a.type)) return combined<double>(a.tensor, b.tensor, std::plus()).as(a.type);
  return combined<Index>(a.tensor, b.tensor, wrapping_add).as(a.type);
}

Value product_of(const Value& a, const Value& b) {
  require_alike(a, b);
  if (is_float(a.type)) return combined<double>(a.tensor, b.tensor, std::multiplies()).as(a.type);
  return combined<Index>(a.tensor, b.tensor, wrapping_multiply).as(a.type);
}

Value larger_of(const Value& a, const Value& b) {
  require_alike(a, b);
  if (is_float(a.type)) return combined<double>(a.tensor, b.tensor, larger).as(a.type);
  const Index flip = order_flip(a.type);
  return combined<Index>(a.tensor, b.tensor, [flip](Index x, Index y) { return (x ^ flip) > (y ^ flip) ? x : y; })
      .as(a.type);
}

Value smaller_of(const Value& a, const Value& b) {
  require_alike(a, b);
  if (is_float(a.type)) return combined<double>(a.tensor, b.tensor, smaller).as(a.type);
  const Index flip = order_flip(a.type);
  return combined<Index>(a.tensor, b.tensor, [flip](Index x, Index y) { return (x ^ flip) < (y ^ flip) ? x : y; })
      .as(a.type);
}

}  // namespace whydiff::exact
