#pragma once

#include "findings/doctor_results.h"

namespace whydiff {

struct TraitWords {
  FloatTrait trait;
  const char* key;
  const char* title;
  /// Takes those that have the trait, and those that lack it.
  const char* difference;
};

constexpr TraitWords kTraitWords[] = {
    {FloatTrait::contraction, "contraction", "a * b + c is fused",
     "a * b + c is fused on {} but not on {}, so last bits differ, and a chaotic system will amplify them. "
     "`#pragma OPENCL FP_CONTRACT OFF` turns that off."},
    {FloatTrait::fused_mad, "fused_mad", "mad() is fused",
     "mad() is fused on {} but not on {}. fma() is the same everywhere."},
    {FloatTrait::fma, "fma", "has a fused multiply-add", "There is a fused multiply-add on {} but not on {}."},
    {FloatTrait::denormals, "denormals", "keeps denormals",
     "Values below 1.2e-38 are kept on {} but become zero on {}."},
    {FloatTrait::excess_precision, "excess_precision", "has excess precision",
     "Intermediate results are wider than float on {} but not on {}."},
    {FloatTrait::f16, "f16", "computes in f16", "half arithmetic works on {} but not on {}."},
    {FloatTrait::f64, "f64", "computes in f64",
     "double works on {} but not on {}, where even a constant such as 0.1 is a float."},
};

}  // namespace whydiff
