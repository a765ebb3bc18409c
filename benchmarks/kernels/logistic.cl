// The logistic map, periodic or chaotic by its rate.
#include "defects.cl"

__kernel void logistic(__global const REAL* x, __global REAL* next, __global const REAL* rate) {
  const size_t i = get_global_id(0);
  if (IS_SKIPPED(i)) return;
  next[i] = CONSTANT(1.0) * rate[i] * intermediate(x[i] - x[i] * x[i]);
}
