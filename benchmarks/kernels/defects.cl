// Where the kernels beside this file take a planted defect, which the target's build options switch on.

#ifndef ERROR
#define ERROR 0
#endif
#define CONSTANT(value) ((REAL)((value) * (1 + ERROR)))

REAL intermediate(REAL value) {
#ifdef HALF
  // The 11 significant bits of a half.
  return as_float((as_uint((float)value) + 0x1000) & 0xffffe000);
#else
  return value;
#endif
}

#ifdef SKIP
#define IS_SKIPPED(item) ((item) == SKIP)
#else
#define IS_SKIPPED(item) false
#endif
