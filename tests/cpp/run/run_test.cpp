#include "commands/run/run.h"

#include <gtest/gtest.h>

namespace whydiff {
namespace {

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

}  // namespace
}  // namespace whydiff
