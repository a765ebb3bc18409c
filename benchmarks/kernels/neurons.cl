// Integrate-and-fire neurons: a branch, and a state of integers.
#include "defects.cl"

__kernel void neurons(__global const REAL* voltage, __global REAL* next, __global int* spikes,
                      __global const REAL* current) {
  const size_t i = get_global_id(0);
  if (IS_SKIPPED(i)) return;
  const REAL charged = voltage[i] + CONSTANT(0.05) * intermediate(current[i] - voltage[i]);
  next[i] = charged > 1 ? 0 : charged;
  if (charged > 1) ++spikes[i];
}
