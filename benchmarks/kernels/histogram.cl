// Counts of values in bins: integer atomics, and an index computed from a float.
#include "defects.cl"

__kernel void histogram(__global const REAL* x, __global uint* counts, int bins) {
  const size_t i = get_global_id(0);
  if (IS_SKIPPED(i)) return;
  const REAL place = intermediate(x[i] * CONSTANT(0.3) + (REAL)0.45);
  atomic_inc(counts + clamp((int)(place * bins), 0, bins - 1));
}
