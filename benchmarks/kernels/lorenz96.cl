// Lorenz's 1996 ring: a chaotic stencil.
#include "defects.cl"

__kernel void lorenz96(__global const REAL* x, __global REAL* next, REAL dt) {
  const int i = get_global_id(0), n = get_global_size(0);
  if (IS_SKIPPED(i)) return;
  const REAL advection = intermediate((x[(i + 1) % n] - x[(i + n - 2) % n]) * x[(i + n - 1) % n]);
  next[i] = x[i] + dt * (advection - x[i] + CONSTANT(8.0));
}
