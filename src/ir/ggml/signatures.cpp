#include "ir/ggml/signatures.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace whydiff::ggml {
namespace {

using enum Order;

constexpr std::string_view kGate = "_ swapped";

constexpr Signature kSignatures[] = {
    {"ARGSORT", "descending"},
    {"CLAMP", "min. max."},
    {"CONCAT", "dim"},
    {.operation = "CONT", .needs_shape = true, .needs_type = true},
    {.operation = "CPY", .order = without_destination, .needs_shape = true, .needs_type = true},
    {.operation = "DUP", .needs_shape = true, .needs_type = true},
    {"FILL", "value."},
    {"FLASH_ATTN_EXT", "scale. max_bias. logit_softcap. precision", as_given, 1},
    {"GEGLU", kGate},
    {"GEGLU_ERF", kGate},
    {"GEGLU_QUICK", kGate},
    {"GET_ROWS", "", as_given, 0},
    {"L2_NORM", "eps."},
    {"MUL_MAT", "precision _", activations_first, 1},
    {"MUL_MAT_ID", "precision _", activations_first, 1},
    {"NORM", "eps."},
    {"REGLU", kGate},
    {.operation = "REPEAT", .needs_shape = true},
    {"RMS_NORM", "eps."},
    {"ROPE", "_ n_dims mode _ n_ctx_orig freq_base. freq_scale. ext_factor. attn_factor. beta_fast. beta_slow."},
    {"SCALE", "scale. bias."},
    {"SET_ROWS", "", with_destination},
    {"SOFT_MAX", "scale. max_bias."},
    {"SWIGLU", kGate},
    {"SWIGLU_OAI", "_ swapped alpha. limit."},
};

/// The first parameter of each of these only tells it from the others.
constexpr Signature kUnary{"ABS EXP GELU GELU_ERF GELU_QUICK NEG RELU SGN SIGMOID SILU SOFTPLUS STEP TANH", "_"};
constexpr Signature kPlain;

}  // namespace

const Signature& signature_of(std::string_view operation) {
  const auto* found = std::ranges::find(kSignatures, operation, &Signature::operation);
  if (found != std::end(kSignatures)) return *found;
  return std::ranges::count(split(kUnary.operation, ' '), operation) > 0 ? kUnary : kPlain;
}

std::map<std::string, Attribute> attributes_of(const Record& kernel) {
  const Signature& signature = signature_of(kernel.operation);
  std::map<std::string, Attribute> attributes;
  Names names = split(signature.parameters, ' ');
  names.resize(kernel.parameters.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::int32_t value = kernel.parameters.at(i);
    if (names[i].ends_with('.')) {
      attributes[names[i].substr(0, names[i].size() - 1)] = static_cast<double>(std::bit_cast<float>(value));
    } else if (names[i].empty() ? value != 0 : names[i] != "_") {
      attributes[names[i].empty() ? fmt::format("parameter_{}", i) : names[i]] = std::int64_t{value};
    }
  }
  if (attributes.contains("precision") && kernel.device != "CPU") attributes["_on_gpu"] = std::int64_t{1};
  if (signature.needs_shape) attributes["shape"] = kernel.shape;
  if (signature.needs_type) attributes["to"] = static_cast<std::int64_t>(kernel.type->plain.value_or(DType::f32));
  if (!kernel.type->plain) attributes["blocks"] = std::string(kernel.type->name);
  return attributes;
}

}  // namespace whydiff::ggml
