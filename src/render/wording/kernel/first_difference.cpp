#include "render/wording/kernel/first_difference.h"

#include <fmt/core.h>

#include <array>

namespace whydiff {
namespace {

constexpr std::array kSources{"contraction (multiply-adds that are fused on one side only)", "fast-math",
                              "denormals (flushed to zero on one side only)"};
constexpr std::array kSuspects{"the source", "the build options", "the arguments", "the global or local size",
                               "the device, with its own division and built-in functions"};

std::string all_of(const auto& kinds, const auto& texts) {
  Names parts;
  for (const auto kind : kinds) parts.emplace_back(texts.at(static_cast<std::size_t>(kind)));
  return joined(parts, " and ");
}

}  // namespace

std::string_view name_of(FirstDifference::Source source) {
  constexpr std::array kNames{"contraction", "fast-math", "denormals"};
  return kNames.at(static_cast<std::size_t>(source));
}

std::string explanation_of(const FirstDifference& difference) {
  using Repeat = FirstDifference::Repeat;
  if (difference.repeat != Repeat::equal) {
    return fmt::format(
        "One side gives different bits each time it runs{}.",
        difference.repeat == Repeat::within_rounding ? ", as atomic additions in a varying order do" : "");
  }
  if (!difference.sources.empty()) {
    return fmt::format("It comes from {}.{}", all_of(difference.sources, kSources),
                       difference.agreeing_target.empty() ? " Without that, the runs still differ later." : "");
  }
  return "No setting of contraction, fast-math or denormals removes it." +
         (difference.suspects.empty()
              ? ""
              : fmt::format(" What still differs is {}.", all_of(difference.suspects, kSuspects)));
}

}  // namespace whydiff
