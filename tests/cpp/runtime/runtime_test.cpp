#include <gtest/gtest.h>

#include "core/error.h"
#include "device/simulation.h"
#include "ir/read_model.h"
#include "runtime/session.h"

namespace whydiff {
namespace {

TEST(Spec, ASegmentWithoutAnEqualsSignContinuesTheOneBefore) {
  const Spec spec = parse_spec("openvino:HETERO:FPGA,CPU,lib=a,b,config.KEY=x=y");
  EXPECT_EQ(spec.runtime, RuntimeKind::openvino);
  EXPECT_EQ(spec.device, "HETERO:FPGA,CPU");
  EXPECT_EQ(spec.options.at("lib"), "a,b");
  EXPECT_EQ(spec.config.at("KEY"), "x=y");
}

TEST(Spec, ALaterSettingOverridesAnEarlierOne) {
  EXPECT_EQ(parse_spec("ort,opt=basic").with("opt=none").options.at("opt"), "none");
}

TEST(Spec, RefusesWhatItDoesNotKnow) {
  for (const char* text :
       {"", "ort,", "exact:gpu", "emulate", "ort,threads=-1", "exact,config.a=b", "ort,precision=f16"}) {
    EXPECT_THROW(parse_spec(text), Error) << text;
  }
}

TEST(Emulation, FoldsOnlyWhatDecidesShapes) {
  Graph graph;
  graph.inputs = {{"x"}};
  graph.outputs = {{"y"}};
  const auto cast = [](const char* from, const char* to, DType type) {
    return Node{to, "Cast", "", {from}, {to}, {}, {{"to", static_cast<std::int64_t>(type)}}};
  };
  graph.nodes = {{"shape", "Shape", "", {"x"}, {"shape"}},
                 cast("shape", "for_size", DType::f32),
                 cast("for_size", "size", DType::i64),
                 cast("shape", "for_data", DType::f32),
                 {"flat", "Reshape", "", {"x", "size"}, {"flat"}},
                 {"y", "Div", "", {"flat", "for_data"}, {"y"}}};
  const NameSet folded = folded_tensors(graph);
  EXPECT_TRUE(folded.contains("for_size"));
  EXPECT_FALSE(folded.contains("for_data"));
  EXPECT_FALSE(folded.contains("flat"));
}

TEST(Session, RunsAnExcerptFromACutOnEveryBackend) {
  const Model model = read_model(WHYDIFF_SOURCE_DIR "/tests/data/runtime-bugs/cast-chain/model.onnx");
  const std::vector<std::int64_t> whole{0, 3, -1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 9};
  for (const char* spec : {"exact", "emulate:f16", "ort", "openvino"}) {
    const auto session = open_session(parse_spec(spec), 120);
    session->load(model, {{"y"}, {{"whole", DType::i32, {{{16}}}}}});
    const Tensor y = session->infer({{"whole", Tensor::from_integers(DType::i32, {16}, whole)}}).at("y");
    for (std::size_t i = 0; i < whole.size(); ++i) EXPECT_EQ(y.at(i), whole[i] != 0 ? 1 : 0) << spec;
  }
}

}  // namespace
}  // namespace whydiff
