#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <numeric>
#include <thread>

#include "../core/scratch_folder.h"
#include "whydiff/whydiff.hpp"

namespace whydiff {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using Api = InScratchFolder;

const std::vector<float> kRight{1, 2, 3, 4, 5, 6};
const std::vector<float> kWrong{1, 2, 3, 4, 5, -6};
const TensorView kRightView = view(kRight.data(), {2, 3});
const TensorView kWrongView = view(kWrong.data(), {2, 3});

TEST_F(Api, ComparesTensorsInMemory) {
  const NamedTensors reference{{"a", kRightView}, {"b", kRightView}, {"c", kRightView}};
  const NamedTensors target{{"a", kRightView}, {"b", kWrongView}, {"c", kWrongView}};
  const Report report = compare(reference, target);
  EXPECT_EQ(report.verdict(), Verdict::fail);
  EXPECT_EQ(report.findings().at(0).cause, "divergence");
  EXPECT_EQ(report.findings().at(0).tensor, "b");
  EXPECT_EQ(report.tensors().at(1).metrics.value().max_abs, 12);
  EXPECT_THAT(report.json(), HasSubstr("\"verdict\": \"fail\""));
  EXPECT_THAT(report.html(), HasSubstr(report.findings()[0].summary));
  EXPECT_EQ(compare(reference, target, {.atol = 12}).verdict(), Verdict::pass);
  EXPECT_EQ(compare(reference, target, {.output_nodes = {"a"}}).verdict(), Verdict::pass);
}

TEST_F(Api, EachPublicTypeIsTheInnerOneOfThatName) {
  using enum DType;
  const std::vector<std::pair<DType, std::string>> types{{f64, "f64"},           {f32, "f32"},
                                                         {f16, "f16"},           {bf16, "bf16"},
                                                         {f8e4m3fn, "f8e4m3fn"}, {f8e4m3fnuz, "f8e4m3fnuz"},
                                                         {f8e5m2, "f8e5m2"},     {f8e5m2fnuz, "f8e5m2fnuz"},
                                                         {i64, "i64"},           {i32, "i32"},
                                                         {i16, "i16"},           {i8, "i8"},
                                                         {u64, "u64"},           {u32, "u32"},
                                                         {u16, "u16"},           {u8, "u8"},
                                                         {boolean, "bool"}};
  const std::uint64_t zero = 0;
  for (const auto& [type, name] : types) {
    const TensorView scalar{&zero, type};
    EXPECT_THAT(compare(scalar, scalar).json(), HasSubstr("\"dtype\": \"" + name + '"'));
  }
}

TEST_F(Api, AStridedViewIsItsDenseCopy) {
  std::vector<std::int32_t> memory(401);
  std::iota(memory.begin(), memory.end(), 0);
  const std::int32_t* middle = &memory[200];
  EXPECT_TRUE(rc::check([&] {
    const auto three = [](std::int64_t low, std::int64_t high) {
      return *rc::gen::container<std::vector<std::int64_t>>(3, rc::gen::inRange(low, high));
    };
    const std::vector<std::int64_t> shape = three(1, 5);
    const std::vector<std::int64_t> strides = three(-20, 21);
    std::vector<std::int32_t> dense(shape[0] * shape[1] * shape[2]);
    for (std::int64_t i = 0; i < std::ssize(dense); ++i) {
      dense[i] = middle[i / shape[2] / shape[1] * strides[0] + i / shape[2] % shape[1] * strides[1] +
                        i % shape[2] * strides[2]];
    }
    const Report report = compare(view(dense.data(), shape), TensorView{middle, DType::i32, shape, strides});
    RC_ASSERT(report.tensors().at(0).metrics.value().max_abs == 0);
  }));
}

TEST_F(Api, BadInputIsThePublicError) {
  const auto refuses = [](const Dump& dump, const std::string& words, const CompareOptions& options = {}) {
    EXPECT_THAT([&] { compare(kRightView, dump, options); }, ThrowsMessage<Error>(HasSubstr(words)));
  };
  refuses(path("absent"), "absent");
  refuses("", "empty path");
  refuses(NamedTensors{}, "no arrays");
  refuses(TensorView{nullptr, DType::f32, {2}}, "null pointer");
  refuses(TensorView{kRight.data(), DType::f32, {2, 3}, {1}}, "2 axes and 1 strides");
  refuses(TensorView{kRight.data(), DType::f32, {-1}}, "not a valid array");
  refuses(TensorView{kRight.data(), DType::f32, {INT64_MAX, 4}}, "not a valid array");
  refuses(TensorView{kRight.data(), static_cast<DType>(8), {2}}, "type is unknown");
  refuses(kRightView, "min_cosine", {.min_cosine = 2});
}

TEST_F(Api, ADumpKeepsNamesTypesAndRoles) {
  const std::vector<std::uint16_t> halves{0x3f80, 0x4000, 0x4040, 0x4080, 0x40a0, 0x40c0};
  for (const bool is_target : {false, true}) {
    DumpWriter writer(path(is_target ? "new/npu" : "cpu"));
    writer.add("/a/b:0", is_target ? TensorView{halves.data(), DType::bf16, {2, 3}} : kRightView);
    writer.add("boxes", is_target ? kWrongView : kRightView, Role::output);
    writer.add("scores", kRightView, Role::output);
  }
  const Report report = compare(path("cpu"), path("new/npu"));
  EXPECT_EQ(report.tensors().at(0).name, "/a/b:0");
  EXPECT_EQ(report.tensors().at(0).metrics.value().max_abs, 0);
  EXPECT_EQ(report.verdict(), Verdict::fail);
  EXPECT_THAT([&] { DumpWriter(path("cpu")); }, ThrowsMessage<Error>(HasSubstr("already exists")));
}

TEST_F(Api, ADumpThatWasNeverClosedIsRead) {
  DumpWriter writer(path("npu"));
  writer.add("/z/Relu", kWrongView);
  writer.add("/a/Conv", kWrongView);
  const NamedTensors reference{{"/z/Relu", kRightView}, {"/a/Conv", kRightView}};
  EXPECT_EQ(compare(reference, path("npu")).findings().at(0).tensor, "/z/Relu");
  writer.close();
  EXPECT_THROW(writer.add("late", kRightView), Error);
}

TEST_F(Api, ANameMayRecurAndThreadsMayAdd) {
  constexpr std::size_t kEach = 20;
  {
    DumpWriter writer(path("npu"));
    const auto add_some = [&] {
      for (std::size_t i = 0; i < kEach; ++i) writer.add("state", kRightView);
    };
    const std::jthread other(add_some);
    add_some();
  }
  EXPECT_EQ(compare(path("npu"), path("npu")).tensors().size(), 2 * kEach);
}

}  // namespace
}  // namespace whydiff
