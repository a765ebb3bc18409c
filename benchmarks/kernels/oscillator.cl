// Damped oscillators, updated in place.
#include "defects.cl"

__kernel void oscillator(__global REAL* state, __global const REAL* stiffness, REAL dt) {
  const size_t i = get_global_id(0);
  if (IS_SKIPPED(i)) return;
  const REAL force = intermediate(-stiffness[i] * state[2 * i] - CONSTANT(0.3) * state[2 * i + 1]);
  state[2 * i + 1] += dt * force;
  state[2 * i] += dt * state[2 * i + 1];
}
