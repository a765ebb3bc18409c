// Geometric Brownian motion, with a generator's state in integers, and native_ functions.
#include "defects.cl"

float uniform(__global uint* seed) {
  *seed = *seed * 1664525u + 1013904223u;
  return ((*seed >> 8) + 1) * 0x1p-24f;
}

__kernel void prices(__global REAL* price, __global uint* seeds, REAL dt) {
  const size_t i = get_global_id(0);
  if (IS_SKIPPED(i)) return;
  const float radius = native_sqrt(-2 * native_log(uniform(seeds + i)));
  const REAL normal = intermediate(radius * native_cos(2 * M_PI_F * uniform(seeds + i)));
  const REAL volatility = CONSTANT(0.3);
  price[i] *= exp(((REAL)0.05 - volatility * volatility / 2) * dt + volatility * sqrt(dt) * normal);
}
