// Diffusion on a 2-D range. The border is never written.
#include "defects.cl"

__kernel void heat(__global const REAL* u, __global REAL* next) {
  const int x = get_global_id(0), y = get_global_id(1), n = get_global_size(0);
  if (x == 0 || y == 0 || x == n - 1 || y == n - 1 || IS_SKIPPED(y)) return;
  const int at = y * n + x;
  const REAL around = intermediate(u[at - 1] + u[at + 1] + u[at - n] + u[at + n]);
  next[at] = u[at] + CONSTANT(0.2) * (around - 4 * u[at]);
}
