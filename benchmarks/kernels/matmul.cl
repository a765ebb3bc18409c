// A matrix product in tiles of local memory, whose sums cancel.
#include "defects.cl"

#define TILE 8

__kernel __attribute__((reqd_work_group_size(TILE, TILE, 1))) void matmul(__global const REAL* a, __global const REAL* b,
                                                                          __global REAL* c, int depth) {
  __local REAL left[TILE][TILE], right[TILE][TILE];
  const int column = get_global_id(0), row = get_global_id(1), x = get_local_id(0), y = get_local_id(1);
  REAL sum = 0;
  for (int first = 0; first < depth; first += TILE) {
    left[y][x] = a[row * depth + first + x];
    right[y][x] = b[(first + y) * get_global_size(0) + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < TILE; ++k) sum += intermediate(left[y][k]) * right[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (!IS_SKIPPED(row)) c[row * get_global_size(0) + column] = CONSTANT(0.7) * sum;
}
