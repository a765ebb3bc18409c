// One Runge-Kutta step of an ensemble of Lorenz systems, each with its own R. whydiff defines REAL.

typedef struct {
  REAL x, y, z;
} Point;

Point slope(Point at, REAL r) {
  const REAL sigma = 10;
  const REAL b = (REAL)8 / 3;
  Point result = {sigma * (at.y - at.x), r * at.x - at.y - at.x * at.z, -b * at.z + at.x * at.y};
  return result;
}

Point moved(Point from, REAL time, Point speed) {
  Point result = {from.x + time * speed.x, from.y + time * speed.y, from.z + time * speed.z};
  return result;
}

__kernel void advance(__global const REAL* state, __global REAL* next, __global const REAL* r, REAL dt) {
  const size_t i = get_global_id(0);
  const Point start = {state[3 * i], state[3 * i + 1], state[3 * i + 2]};
  const Point k1 = slope(start, r[i]);
  const Point k2 = slope(moved(start, dt / 2, k1), r[i]);
  const Point k3 = slope(moved(start, dt / 2, k2), r[i]);
  const Point k4 = slope(moved(start, dt, k3), r[i]);
  const REAL sixth = (REAL)1 / 6 * dt;
  const REAL third = (REAL)1 / 3 * dt;
  const Point end = moved(moved(moved(moved(start, sixth, k1), third, k2), third, k3), sixth, k4);
  next[3 * i] = end.x;
  next[3 * i + 1] = end.y;
  next[3 * i + 2] = end.z;
}
