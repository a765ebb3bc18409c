#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "diagnose/commands.h"
#include "diagnose/location.h"
#include "diagnose/search.h"

namespace whydiff {
namespace {

TEST(MinimalSubset, FindsExactlyTheNeededItemsInFewTests) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 100; ++trial) {
    Names items;
    for (int i = 0; i < 256; ++i) items.push_back(std::to_string(i));
    Names needed;
    std::ranges::sample(items, std::back_inserter(needed), 1 + trial % 3, random);
    std::size_t tests = 0;
    const auto holds = [&](const Names& subset) {
      ++tests;
      return std::ranges::all_of(needed,
                                 [&](const std::string& item) { return std::ranges::count(subset, item) == 1; });
    };
    EXPECT_EQ(minimal_subset(items, holds), needed);
    EXPECT_LE(tests, 16 * needed.size());
  }
}

std::string where(const Shape& shape, bool (*flagged)(const Shape&)) {
  Mask mask(element_count(shape));
  for (std::size_t i = 0; i < mask.size(); ++i) mask[i] = flagged(coordinates_of(i, shape));
  return region_of(mask, shape).where();
}

TEST(Region, NamesChannelsRowsAndBorders) {
  const Shape image{1, 4, 8, 8};
  EXPECT_EQ(where(image, [](const Shape& at) { return at[1] == 3; }), ", all in channel 3 (the last)");
  EXPECT_EQ(where(image, [](const Shape& at) { return at[2] == 1 || at[2] == 5; }), ", all in rows 1 and 5");
  EXPECT_EQ(where(image, [](const Shape& at) { return at[2] % 7 == 0 || at[3] % 7 == 0; }),
            ", all in the border, 1 wide");
  EXPECT_EQ(where(image, [](const Shape& at) { return (at[1] + at[2] + at[3]) % 2 == 0; }), "");
}

TEST(Spill, GivesBackWhatWentToItsFile) {
  Spill spill(0);
  const Tensor first = Tensor::from_integers(DType::u8, {3}, std::vector<std::int64_t>{1, 2, 3});
  const Tensor second = Tensor::from_doubles(DType::f64, {}, std::vector<double>{0.1});
  const Recording kept{{"a", spill.keep("a", first)}, {"b", spill.keep("b", second)}};
  EXPECT_TRUE(identical(load(kept, "a"), first));
  EXPECT_TRUE(identical(load(kept, "b"), second));
}

/// Takes each kind of search through the sanitizers.
TEST(Run, NamesTheCause) {
  struct Case {
    std::string name;
    std::string target;
    Cause cause;
    double max_relative_l2 = 0.05;
  };
  for (const auto& [name, target, cause, limit] : std::vector<Case>{
           {"fp16-layernorm-overflow", "emulate:f16", Cause::overflow},
           {"layernorm-op-offset", "emulate:bf16", Cause::ill_conditioned},
           {"layernorm-keepdims0", "emulate:bf16", Cause::accumulated_rounding, 1e-4},
           {"pad-maxpool", "ort", Cause::graph_rewrite},
           {"avgpool-ceil-divisor", "ort", Cause::wrong_operator},
           {"logsumexp-masked", "ort", Cause::non_finite},
           {"resize-antialias", "openvino,precision=f32", Cause::wrong_operator},
           {"qdq-matmul-saturation", "ort,opt=none", Cause::consistent},
       }) {
    const std::string folder = WHYDIFF_SOURCE_DIR "/tests/data/runtime-bugs/" + name;
    const Report report =
        run({folder + "/model.onnx", "", "exact", target, {{folder + "/inputs.npz"}}}, {{0.99, limit}});
    EXPECT_EQ(name_of(report.findings.at(0).cause), name_of(cause)) << name;
  }
}

TEST(Compare, ExplainsDifferentInputsWithAndWithoutAModel) {
  const std::string cases = WHYDIFF_SOURCE_DIR "/tests/data/runtime-bugs/";
  Options options;
  options.input_nodes = {"x"};
  for (const std::string& model : {std::string(), cases + "pad-avgpool/model.onnx"}) {
    const CompareRequest request{cases + "pad-avgpool/inputs.npz", cases + "avgpool-ceil-divisor/inputs.npz", model};
    EXPECT_EQ(compare(request, options).findings.at(0).cause, Cause::input_mismatch);
  }
}

}  // namespace
}  // namespace whydiff
