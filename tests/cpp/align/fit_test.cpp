#include "align/fit.h"

#include <gtest/gtest.h>

#include <cmath>

#include "core/recording.h"
#include "sources.h"

namespace whydiff {
namespace {

using namespace align_facts;

/// What the notes say of a target's tensor, whose guide is a wave of the shape 1x3x4x5.
template <typename Change>
Facts notes_on(const Change& change) {
  std::vector<double> wave(60);
  for (std::size_t i = 0; i < wave.size(); ++i) wave[i] = 40 * std::sin(i * i);
  const TensorEntry guide = entry_of("x", Tensor::from_doubles(DType::f32, {1, 3, 4, 5}, wave));
  const TensorEntry entry = entry_of("x", change(guide.open())->load());
  std::vector<Fit> fits{{"x", &entry, &guide, outline_of(entry.open()), outline_of(guide.open())}};
  fit_to_guides(fits, true);
  return describe_fits(fits, WrongSide::target, 3);
}

TEST(Fit, NotesALayoutThatItUndid) {
  const Facts notes = notes_on([](const formats::Reader& x) { return formats::permuted(x, {0, 2, 3, 1}); });
  const Refitted note = noted<Refitted>(notes).at(0);
  EXPECT_EQ(note.conversion, Conversion{.transposed_from = formats::Layout::channels_last});
  EXPECT_EQ(note.tensors, Names{"x"});
}

TEST(Fit, NotesAMissingBatch) {
  const Facts notes = notes_on([](const formats::Reader& x) { return formats::reshaped(x, {3, 4, 5}); });
  EXPECT_EQ(noted<UnitAxesIgnored>(notes).at(0).tensors, Names{"x"});
}

TEST(Fit, LeavesAnUnknownOrderOfAxesInDoubt) {
  const Facts notes = notes_on([](const formats::Reader& x) { return formats::permuted(x, {0, 1, 3, 2}); });
  EXPECT_EQ(std::get<Misfit::Transposed>(noted<LeftInDoubt>(notes).at(0).first.why).order, (Shape{0, 1, 3, 2}));
}

}  // namespace
}  // namespace whydiff
