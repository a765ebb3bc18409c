// Operators that exact cannot evaluate, but whose traits the judge needs.

#include "exact/registry.h"

namespace whydiff::exact {
namespace {

constexpr Operator kStandard[] = {
    {"MelWeightMatrix", nullptr, {.kind = Kind::generator, .settings = kAllInputs, .f16_since = kNoOpset}},
};

constexpr Operator kMicrosoft[] = {
    {"BiasDropout", nullptr, {Kind::arithmetic, kMayDraw}},
    {"BitmaskBiasDropout", nullptr, {Kind::arithmetic, kMayDraw}},
    {"BitmaskDropout", nullptr, {Kind::arithmetic, kMayDraw}},
};

constexpr Operator kOpenVino[] = {
    {"FakeQuantize", nullptr, {.kind = Kind::quantizer, .settings = InputSet::from(1)}},
};

}  // namespace

Family unevaluated_operators() { return kStandard; }
Family microsoft_operators() { return kMicrosoft; }
Family openvino_operators() { return kOpenVino; }

}  // namespace whydiff::exact
