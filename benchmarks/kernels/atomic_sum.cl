// Sums of squares, added up in whatever order the work items arrive.
#include "defects.cl"

void add_to(volatile __global REAL* total, REAL term) {
  union {
    REAL value;
    uint narrow;
    ulong wide;
  } seen, sum;
  for (bool done = false; !done;) {
    seen.value = *total;
    sum.value = seen.value + term;
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
    if (sizeof(REAL) == 8) done = atom_cmpxchg((volatile __global ulong*)total, seen.wide, sum.wide) == seen.wide;
#endif
    if (sizeof(REAL) == 4) done = atomic_cmpxchg((volatile __global uint*)total, seen.narrow, sum.narrow) == seen.narrow;
  }
}

__kernel void atomic_sum(__global const REAL* x, __global REAL* totals, int count) {
  const size_t i = get_global_id(0);
  if (IS_SKIPPED(i)) return;
  add_to(totals + i % count, CONSTANT(0.5) * intermediate(x[i] * x[i]));
}
