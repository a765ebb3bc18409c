// Double pendulums, some gentle and some chaotic, in float4 and in place. It does not use REAL.
#ifndef ERROR
#define ERROR 0
#endif
#ifndef SKIP
#define SKIP -1
#endif

float4 slope(float4 s) {
  const float g = 9.81f * (1 + ERROR), gap = s.x - s.y, divisor = 3 - cos(2 * gap);
  float lean = sin(gap);
#ifdef HALF
  lean = as_float((as_uint(lean) + 0x1000) & 0xffffe000);
#endif
  const float upper = -3 * g * sin(s.x) - g * sin(s.x - 2 * s.y) - 2 * lean * (s.w * s.w + s.z * s.z * cos(gap));
  const float lower = 2 * lean * (2 * s.z * s.z + 2 * g * cos(s.x) + s.w * s.w * cos(gap));
  return (float4)(s.z, s.w, upper / divisor, lower / divisor);
}

__kernel void pendulum(__global float4* states, float dt) {
  const int i = get_global_id(0);
  if (i == SKIP) return;
  states[i] += dt * slope(states[i] + 0.5f * dt * slope(states[i]));
}
