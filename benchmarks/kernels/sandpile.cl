// Grains that topple on a grid: integers alone, and no REAL.
#ifndef ERROR
#define ERROR 0
#endif
#ifndef SKIP
#define SKIP -1
#endif

__kernel void sandpile(__global const int* grains, __global int* next, int width) {
  const int x = get_global_id(0), y = get_global_id(1), at = y * width + x;
  if (y == SKIP) return;
  const int spill = (int)(4000 * (1 + ERROR) + 0.5f);
  const int arriving = (x > 0 ? grains[at - 1] / spill : 0) + (x + 1 < width ? grains[at + 1] / spill : 0) +
                       (y > 0 ? grains[at - width] / spill : 0) +
                       (y + 1 < get_global_size(1) ? grains[at + width] / spill : 0);
  next[at] = grains[at] % spill + arriving * 1000;
}
