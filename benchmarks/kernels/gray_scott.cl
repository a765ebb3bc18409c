// Reaction and diffusion of two fields on a torus. The second is zero but for a patch, and spreads through tiny values.
#include "defects.cl"

REAL laplacian(__global const REAL* field, int x, int y, int width, int height) {
  return field[y * width + (x + 1) % width] + field[y * width + (x + width - 1) % width] +
         field[(y + 1) % height * width + x] + field[(y + height - 1) % height * width + x] - 4 * field[y * width + x];
}

__kernel void gray_scott(__global const REAL* u, __global const REAL* v, __global REAL* next_u, __global REAL* next_v) {
  const int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0), height = get_global_size(1);
  if (IS_SKIPPED(y)) return;
  const int at = y * width + x;
  const REAL feed = CONSTANT(0.035), kill = 0.06;
  const REAL reaction = intermediate(u[at] * v[at] * v[at]);
  next_u[at] = u[at] + (REAL)0.16 * laplacian(u, x, y, width, height) - reaction + feed * (1 - u[at]);
  next_v[at] = v[at] + (REAL)0.08 * laplacian(v, x, y, width, height) + reaction - (feed + kill) * v[at];
}
