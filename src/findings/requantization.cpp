#include "findings/requantization.h"

#include <algorithm>
#include <array>

#include "core/error.h"

namespace whydiff {
namespace {

constexpr std::array<std::string_view, 8> kRemedies{"range",          "per-channel", "move-outliers", "narrow-weights",
                                                    "smaller-blocks", "8-bit",       "16-bit",        "float"};

}  // namespace

std::string_view name_of(Remedy remedy) { return kRemedies.at(static_cast<std::size_t>(remedy)); }

Names remedy_names() { return {kRemedies.begin(), kRemedies.end()}; }

Remedies remedies_named(const Names& names) {
  Remedies remedies;
  for (const std::string& name : names.empty() ? remedy_names() : names) {
    const std::size_t number = std::ranges::find(kRemedies, name) - kRemedies.begin();
    if (number == kRemedies.size())
      throw Error("\"{}\" is no remedy. Choose among {}.", name, joined(remedy_names(), ", "));
    remedies.insert(static_cast<Remedy>(number));
  }
  return remedies;
}

void Accuracy::add(const Accuracy& other) {
  if (other.mean_kl) {
    mean_kl =
        (mean_kl.value_or(0) * static_cast<double>(samples) + *other.mean_kl * static_cast<double>(other.samples)) /
        static_cast<double>(samples + other.samples);
  }
  if (samples == 0 || std::pair(other.strain, other.level) > std::pair(strain, level))
    std::tie(strain, level, worst) = std::tie(other.strain, other.level, other.worst);
  samples += other.samples;
}

}  // namespace whydiff
