// Black-Scholes prices, down to 1e-30 far out of the money, by erfc, log, exp and pow.
#include "defects.cl"

REAL normal(REAL x) { return erfc(-x * (REAL)M_SQRT1_2_F) / 2; }

__kernel void options(__global const REAL* strikes, __global const REAL* years, __global REAL* calls,
                      __global REAL* puts, REAL spot) {
  const size_t i = get_global_id(0);
  if (IS_SKIPPED(i)) return;
  const REAL rate = 0.03, spread = CONSTANT(0.2) * pow(years[i], (REAL)0.5);
  const REAL owed = intermediate(strikes[i] * exp(-rate * years[i]));
  const REAL d = log(spot / owed) / spread + spread / 2;
  calls[i] = spot * normal(d) - owed * normal(d - spread);
  puts[i] = owed * normal(spread - d) - spot * normal(-d);
}
