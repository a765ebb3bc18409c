// A result is unwritten if it keeps what it held, for two different contents. A NaN as the content would not do: it
// also stays in a sum that the kernel adds to, and an integer cannot hold one.

#include <map>

#include "commands/kernel/single_steps.h"
#include "commands/kernel/thresholds.h"
#include "core/progress.h"

namespace whydiff::kernel {
namespace {

struct Probe {
  Row before;
  Row after;
  Row from_ones;
  std::vector<bool> kept;
};

Sample filled(Sample sample, const Layout& layout, double value) {
  for (const Layout::Result& result : layout.results) {
    if (result.state == result.argument) continue;
    sample[result.argument] = Tensor::from_doubles(result.dtype, result.shape, Row(result.count, value));
  }
  return sample;
}

Probe probe(Build& build, const Layout& layout, const Sample& sample) {
  const Frames frames = build.step(std::vector{filled(sample, layout, 0), filled(sample, layout, 1)});
  Probe result{state_row(sample, layout), frames.row(0), frames.row(1), std::vector<bool>(layout.size)};
  for (const Layout::Result& buffer : layout.results) {
    const bool in_place = buffer.state == buffer.argument;
    for (std::size_t e = buffer.first; e < buffer.first + buffer.count; ++e) {
      result.kept[e] =
          in_place ? same_bits(result.after[e], result.before[e]) : result.after[e] == 0 && result.from_ones[e] == 1;
    }
  }
  return result;
}

}  // namespace

Unwritten find_unwritten(Build& reference, Build& target, const Sampling& sampling, const Faults& wrong,
                         Perturber perturber) {
  const Layout& layout = reference.layout();
  Unwritten unwritten;
  std::vector<bool> ever_written(layout.size);
  std::vector<bool> target_wrote(layout.size);
  // Elements that the reference adds to and the target does not.
  std::map<std::size_t, Witness> sums;
  std::vector<Witness> in_place;
  std::vector<bool> is_listed(layout.size);
  for (std::size_t i = 0; i < sampling.states.size(); ++i) {
    report_progress("Looking for unwritten results", i, sampling.states.size());
    const SharedState& state = sampling.states[i];
    // For each element, the probes in which only the target kept it, less those in which only the reference did.
    std::vector<int> balance(layout.size);
    const std::vector<Sample> copies = perturber.jittered(state.sample, std::min(sampling.copies, kWriteProbes));
    Probe expected;
    Probe got;
    for (const Sample& copy : copies) {
      expected = probe(reference, layout, copy);
      got = probe(target, layout, copy);
      for (std::size_t e = 0; e < layout.size; ++e) {
        balance[e] += int{got.kept[e]} - int{expected.kept[e]};
        if (!got.kept[e]) target_wrote[e] = true;
        if (!got.kept[e] || !expected.kept[e]) ever_written[e] = true;
      }
      if (expected.kept == got.kept) break;
    }
    for (std::size_t e = 0; e < layout.size; ++e) {
      if (std::abs(balance[e]) != std::ssize(copies)) continue;
      const Layout::Result& result = layout.result_at(e);
      const Witness witness{e, state.step, expected.after[e], got.after[e]};
      const Probe& writer = balance[e] > 0 ? expected : got;
      if (result.state != result.argument && std::abs(writer.from_ones[e] - writer.after[e] - 1) < 0.5) {
        if (balance[e] > 0) sums.emplace(e, witness);
      } else if (result.state != result.argument) {
        (balance[e] > 0 ? unwritten.by_target : unwritten.by_reference).add(layout, witness);
      } else if (balance[e] > 0 && wrong.has(layout.owner_of(e)) && !is_listed[e]) {
        in_place.push_back(witness);
        is_listed[e] = true;
      }
    }
  }
  // A bin also stays empty when a wrong value goes to another bin, which is then wrong too.
  Faults not_added_to;
  for (const auto& [element, witness] : sums) not_added_to.add(layout, witness);
  bool is_all_that_is_wrong = true;
  for (std::size_t owner = 0; owner < layout.owners(); ++owner) {
    if (wrong.has(owner) && !not_added_to.has(owner) && !unwritten.by_target.has(owner)) is_all_that_is_wrong = false;
  }
  for (const auto& [element, witness] : sums) {
    if (is_all_that_is_wrong) unwritten.by_target.add(layout, witness);
  }
  for (const Witness& witness : in_place) {
    if (!target_wrote[witness.element]) unwritten.by_target.add(layout, witness);
  }
  for (const Layout::Result& result : layout.results) {
    const auto first = ever_written.begin() + result.first;
    if (result.state != result.argument) unwritten.by_both += std::count(first, first + result.count, false);
  }
  return unwritten;
}

}  // namespace whydiff::kernel
