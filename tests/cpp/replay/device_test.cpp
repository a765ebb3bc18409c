// For a random device, its simulation passes and is recognised; with a fault put in, it fails at that node.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "network.h"

namespace whydiff {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr unsigned kDevices = 24;

template <typename T>
T one_of(std::mt19937& random, std::initializer_list<T> choices) {
  return choices.begin()[random() % choices.size()];
}

DeviceModel random_device(unsigned seed) {
  std::mt19937 random(seed);
  DeviceModel device{one_of(random, {Number::f32, Number::f16, Number::f16, Number::bf16})};
  device.rounding = one_of(random, {Rounding::nearest, Rounding::nearest, Rounding::toward_zero});
  if (device.storage == Number::f32) device.operands = one_of(random, {Number::f32, Number::tf32, Number::bf16});
  if (device.storage != Number::f16) return device;
  device.accumulator = one_of(random, {Number::f32, Number::f16});
  device.subnormals = one_of(random, {Subnormals::kept, Subnormals::flushed});
  device.overflow = one_of(random, {Overflow::inf, Overflow::saturates});
  return device;
}

TEST(RandomDevice, PassesAndIsRecognised) {
  for (unsigned seed = 0; seed < kDevices; ++seed) {
    const DeviceModel device = random_device(seed);
    SCOPED_TRACE(testing::PrintToString(fields_of(device)));
    Network network(seed);
    if (device.storage == Number::f16) network.probe_range();
    const Network::Judged judged = network.judge(device);
    EXPECT_THAT(judged.wrong, IsEmpty());
    EXPECT_THAT(fields_of(judged.arithmetic), testing::IsSupersetOf(fields_of(device)));
  }
}

TEST(RandomDevice, FailsWhereAFaultIsPutIn) {
  for (unsigned seed = 0; seed < kDevices; ++seed) {
    const DeviceModel device = random_device(seed);
    SCOPED_TRACE(testing::PrintToString(fields_of(device)));
    std::mt19937 random(seed);
    const std::string node = one_of(random, {"first", "shifted", "gate", "gated", "second", "y"});
    // Sums in f16 may legally drift by more than the smallest faults.
    const bool is_coarse =
        device.storage == Number::bf16 || device.operands == Number::bf16 || device.accumulator == Number::f16;
    // Cutting digits off is a gain itself, and a fusion makes it uncertain.
    const double least = device.rounding == Rounding::toward_zero ? 0.003 : 0.001;
    const double gain = one_of(random, {-1, 1}) * (is_coarse ? 0.03 : least);
    EXPECT_THAT(Network(seed).judge(device, gain_at(node, gain)).wrong, ElementsAre(node)) << gain;
  }
}

TEST(Habit, OfOneProductAloneIsAFault) {
  const auto noisy_first = [](const Node& node, std::span<double> values) {
    std::mt19937 random(node.name.size());
    std::normal_distribution<double> noise(0, 0.003);
    if (node.name != "first") return;
    for (double& value : values) value += noise(random);
  };
  EXPECT_THAT(Network(1).judge({Number::f32}, noisy_first).wrong, ElementsAre("first"));
  EXPECT_THAT(Network(1).judge({.storage = Number::f32, .operands = Number::bf16}).wrong, IsEmpty());
}

TEST(Habit, OfStoringIntegersIsRecognised) {
  const Network::Judged judged = Network(2).judge({Number::i8});
  EXPECT_THAT(judged.wrong, IsEmpty());
  EXPECT_EQ(judged.arithmetic.storage, Number::i8);
  EXPECT_THAT(Network(2).judge({Number::i8}, gain_at("second", 0.2)).wrong, ElementsAre("second"));
}

TEST(Bias, IsNamedByItsShape) {
  const auto bias_of = [](const Network::Fault& fault, const NameSet& unrecorded = {}) {
    for (const Check& check : Network(3).judge({Number::bf16}, fault, unrecorded).checks) {
      if (check.bias) return *check.bias;
    }
    return Bias{};
  };
  EXPECT_NEAR(bias_of(gain_at("first", 0.005)).size, 0.005, 0.0005);
  const Bias offset = bias_of([](const Node& node, std::span<double> values) {
    for (double& value : values) value += node.name == "first" ? 0.006 : 0;
  });
  EXPECT_EQ(offset.kind, Bias::Kind::offset);
  EXPECT_NEAR(offset.size, 0.006, 0.0005);
  const Bias inner = bias_of(gain_at("first", 0.05), {"first", "shifted", "gate", "gated"});
  EXPECT_EQ(inner.node, 0);
  EXPECT_NEAR(inner.size, 0.05, 0.005);
  EXPECT_EQ(bias_of(gain_at("first", 0.002)).size, 0) << "one rounded constant gives as much";
}

}  // namespace
}  // namespace whydiff
