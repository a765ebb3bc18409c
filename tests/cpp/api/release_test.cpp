// A program written against release 0.1.0, which names everything in that release's header. Only add to it.
#include <gmock/gmock.h>

#include "../core/scratch_folder.h"
#include "whydiff/whydiff.hpp"

namespace whydiff {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Release = InScratchFolder;

const std::string kStored = WHYDIFF_SOURCE_DIR "/tests/data/releases/0.1.0/";

template <typename Enum>
std::vector<int> numbers(std::initializer_list<Enum> values) {
  std::vector<int> result;
  for (const Enum value : values) result.push_back(static_cast<int>(value));
  return result;
}

TEST_F(Release, EnumeratorsKeepTheirNumbers) {
  using enum DType;
  EXPECT_THAT(numbers({f32, u8, i8, u16, i16, i32, i64, boolean, f16}), ElementsAre(1, 2, 3, 4, 5, 6, 7, 9, 10));
  EXPECT_THAT(numbers({f64, u32, u64, bf16, f8e4m3fn, f8e4m3fnuz, f8e5m2, f8e5m2fnuz}),
              ElementsAre(11, 12, 13, 16, 17, 18, 19, 20));
  EXPECT_THAT(numbers({Verdict::pass, Verdict::fail, Verdict::inconclusive}), ElementsAre(0, 1, 2));
  EXPECT_THAT(numbers({Role::unknown, Role::input, Role::intermediate, Role::output}), ElementsAre(0, 1, 2, 3));
}

TEST_F(Release, DiagnosesItsDumps) {
  CompareOptions options;
  EXPECT_THAT((std::vector{options.min_cosine, options.max_relative_l2, options.max_mismatch, options.atol}),
              ElementsAre(0.99, 0.05, 0, 0));
  options.model = kStored + "model.onnx";
  options.target_model = "";
  options.inputs = Dump(kStored + "inputs.npz");
  options.precision = DType::f16;
  options.input_nodes = {};
  options.output_nodes = {"normed"};
  const Report report = compare(kStored + "cpu", kStored + "npu", options);
  EXPECT_EQ(report.verdict(), Verdict::fail);

  const Finding root = report.findings().at(0);
  EXPECT_EQ(std::tie(root.cause, root.tensor, root.index, root.confirmed), std::tuple("overflow", "square", 3, true));
  EXPECT_THAT(root.nodes, ElementsAre("square_Pow"));
  EXPECT_THAT(report.json(), HasSubstr("\"cause\": \"overflow\""));
  for (const std::string& page : {report.text(), report.html()}) EXPECT_THAT(page, HasSubstr("square_Pow"));
  EXPECT_FALSE(root.summary.empty() || root.details.empty() || root.advice.empty());

  const ComparedTensor square = report.tensors().at(3);
  EXPECT_EQ(std::tie(square.index, square.name, square.meets_requirement, square.problem),
            std::tuple(3, "square", false, ""));
  EXPECT_THAT(square.shape, ElementsAre(2, 4));
  const Metrics metrics = square.metrics.value();
  EXPECT_EQ(metrics.non_finite_mismatches, 2);
  EXPECT_TRUE(metrics.cosine > 0.99 && metrics.relative_l2 < 0.01 && metrics.max_abs < 1);
}

TEST_F(Release, WritesADumpAndReadsItsMap) {
  const std::vector<float> x{400, -8, 12, -300, 4, 8, -16, 40};
  DumpWriter writer(path("dump"));
  writer.add("x", TensorView{x.data(), DType::f32, {2, 4}, {4, 1}}, Role::output);
  writer.close();
  EXPECT_EQ(compare(path("dump"), NamedTensors{{"x", view(x.data(), {2, 4})}}).verdict(), Verdict::pass);
  EXPECT_EQ(compare(path("dump"), kStored + "quantized.npy", {.map_file = kStored + "map.toml"}).verdict(),
            Verdict::pass);
  EXPECT_THROW(compare(path("dump"), path("absent")), Error);
}

}  // namespace
}  // namespace whydiff
