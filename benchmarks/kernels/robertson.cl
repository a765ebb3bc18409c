// Stiff kinetics by implicit Euler, in place. Newton's method stops at a tolerance, and one species stays near 1e-5.
#include "defects.cl"

__kernel void robertson(__global REAL* amounts, __global const REAL* dts) {
  const size_t i = get_global_id(0);
  if (IS_SKIPPED(i)) return;
  __global REAL* y = amounts + 3 * i;
  const REAL dt = dts[i], k1 = CONSTANT(0.04), k2 = 3e7, k3 = 1e4, total = y[0] + y[1] + y[2];
  REAL b = y[1], c = y[2];
  for (int round = 0; round < 30; ++round) {
    const REAL made = intermediate(k2 * b * b);
    const REAL f = b - y[1] - dt * (k1 * (total - b - c) - k3 * b * c - made), g = c - y[2] - dt * made;
    const REAL fb = 1 + dt * (k1 + k3 * c + 2 * k2 * b), fc = dt * (k1 + k3 * b), gb = -2 * dt * k2 * b;
    const REAL db = (f - fc * g) / (fb - fc * gb);
    b -= db;
    c -= g - gb * db;
    if (fabs(db) < (REAL)1e-4 * fabs(b)) break;
  }
  y[0] = total - b - c;
  y[1] = b;
  y[2] = c;
}
