// Operators that exact cannot evaluate, but whose traits the judge needs.

#include "exact/registry.h"

namespace whydiff::exact {
namespace {

constexpr Operator kForeignMicrosoft[] = {
    {"BiasDropout", nullptr, {Kind::arithmetic, kMayDraw}},
    {"BitmaskBiasDropout", nullptr, {Kind::arithmetic, kMayDraw}},
    {"BitmaskDropout", nullptr, {Kind::arithmetic, kMayDraw}},
};

}  // namespace

Family microsoft_operators() { return kForeignMicrosoft; }

}  // namespace whydiff::exact
