#include "commands/compare/compare.h"

#include <gtest/gtest.h>

namespace whydiff {
namespace {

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
