// A softmax and a logarithm for each row: outputs, and no state.
#include "defects.cl"

__kernel void softmax(__global const REAL* logits, __global REAL* shares, __global REAL* log_total, int width) {
  const size_t row = get_global_id(0);
  if (IS_SKIPPED(row)) return;
  REAL total = 0;
  for (int i = 0; i < width; ++i) total += exp(CONSTANT(0.7) * logits[row * width + i]);
  for (int i = 0; i < width; ++i) shares[row * width + i] = intermediate(exp(CONSTANT(0.7) * logits[row * width + i])) / total;
  log_total[row] = log(total);
}
