// Softened gravity in a plane, with two states and local memory.
#include "defects.cl"

__kernel void nbody(__global const REAL* position, __global REAL* next_position, __global const REAL* velocity,
                    __global REAL* next_velocity, __local REAL* tile, REAL dt) {
  const int i = get_global_id(0), lane = get_local_id(0), lanes = get_local_size(0);
  const REAL x = position[2 * i], y = position[2 * i + 1];
  REAL ax = 0, ay = 0;
  for (int first = 0; first < get_global_size(0); first += lanes) {
    tile[2 * lane] = position[2 * (first + lane)];
    tile[2 * lane + 1] = position[2 * (first + lane) + 1];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int j = 0; j < lanes; ++j) {
      const REAL dx = tile[2 * j] - x, dy = tile[2 * j + 1] - y;
      const REAL inverse = rsqrt(dx * dx + dy * dy + (REAL)0.01);
      const REAL pull = intermediate(inverse * inverse * inverse);
      ax += pull * dx;
      ay += pull * dy;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (IS_SKIPPED(i)) return;
  const REAL vx = velocity[2 * i] + dt * CONSTANT(0.1) * ax, vy = velocity[2 * i + 1] + dt * CONSTANT(0.1) * ay;
  next_velocity[2 * i] = vx;
  next_velocity[2 * i + 1] = vy;
  next_position[2 * i] = x + dt * vx;
  next_position[2 * i + 1] = y + dt * vy;
}
