// z -> z^2 + c. Many orbits rightly escape to Inf and then NaN.
#include "defects.cl"

__kernel void julia(__global const REAL* z, __global REAL* next, __global const REAL* c) {
  const size_t i = get_global_id(0);
  if (IS_SKIPPED(i)) return;
  const REAL x = z[2 * i], y = z[2 * i + 1];
  next[2 * i] = intermediate(x * x) - y * y + c[2 * i];
  next[2 * i + 1] = CONSTANT(2) * x * y + c[2 * i + 1];
}
