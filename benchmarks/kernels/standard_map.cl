// Chirikov's standard map: a sine, and angles that wrap.
#include "defects.cl"

REAL wrapped(REAL angle) {
  const REAL turn = (REAL)6.283185307179586;
  return angle - turn * floor(angle / turn);
}

__kernel void standard_map(__global const REAL* state, __global REAL* next) {
  const size_t i = get_global_id(0);
  if (IS_SKIPPED(i)) return;
  const REAL momentum = wrapped(state[2 * i + 1] + CONSTANT(1.5) * intermediate(sin(state[2 * i])));
  next[2 * i] = wrapped(state[2 * i] + momentum);
  next[2 * i + 1] = momentum;
}
