__kernel void decay(__global const REAL* state, __global REAL* next, __global const REAL* rate, REAL dt) {
  const size_t i = get_global_id(0);
  next[i] = state[i] - dt * rate[i] * state[i];
}
