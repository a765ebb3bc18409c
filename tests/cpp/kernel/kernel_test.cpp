// Whole diagnoses on real drivers, so that the sanitizers see them. tests/python has the many cases.

#include "commands/kernel/kernel.h"

#include <gmock/gmock.h>

#include <fstream>

#include "../core/scratch_folder.h"
#include "commands/kernel/trajectories.h"
#include "findings/facts/kernel.h"
#include "formats/npy.h"
#include "platform/system.h"

namespace whydiff {
namespace {

using testing::ElementsAre;
using namespace kernel_facts;

constexpr std::int64_t kSteps = 200;
/// The logistic map settles at the first two, and is chaotic at the others.
const std::vector<double> kRates{2.7, 3.2, 3.9, 3.99};

class LogisticMap : public InScratchFolder {
 protected:
  void save(const std::string& name, const Shape& shape, const std::vector<double>& values) const {
    formats::write_npy(File::create(path(name)), Tensor::from_doubles(DType::f32, shape, values));
  }

  Report diagnose(const std::string& target, const std::string& target_gain) const {
    set_variable("RUSTICL_ENABLE", "llvmpipe");
    save("x.npy", {4}, {0.3, 0.3, 0.3, 0.3});
    save("r.npy", {4}, kRates);
    std::ofstream(path("k.cl")) << R"(
        __kernel void advance(__global REAL* x, __global const REAL* r) {
          const size_t i = get_global_id(0);
          x[i] = (REAL)GAIN * r[i] * (x[i] - x[i] * x[i]);
        })";
    std::ofstream(path("k.toml")) << "source = 'k.cl'\nkernel = 'advance'\nglobal = [4]\nsteps = " << kSteps
                                  << "\nargs = [{ state = 'x.npy' }, { input = 'r.npy' }]\noptions = '-DGAIN=1'\n"
                                  << "[target]\noptions = '-DGAIN=" << target_gain << "'\n";
    return diagnose_kernel({path("k.toml"), "opencl:pocl", target}, {});
  }

  /// Each step is rounded to float once, or after each operation.
  template <typename Arithmetic>
  std::string trajectory(const std::string& name, std::optional<std::size_t> spoilt_value = std::nullopt,
                         std::int64_t steps = kSteps) const {
    std::vector<double> values(kRates.size(), 0.3F);
    while (values.size() < steps * kRates.size()) {
      const Arithmetic x = values[values.size() - kRates.size()];
      const Arithmetic rate = static_cast<float>(kRates[values.size() % kRates.size()]);
      values.push_back(static_cast<float>(rate * (x - x * x)) * (values.size() == spoilt_value ? 0.99F : 1));
    }
    save(name, {steps, 4}, values);
    return path(name);
  }
};

/// A kernel that scales its state `x` into an output, and has an input that is saved in double.
class ScaledCopy : public InScratchFolder {
 protected:
  Report diagnose(const std::string& type, const std::string& reference, const std::string& target_options) const {
    set_variable("RUSTICL_ENABLE", "llvmpipe");
    formats::write_npy(File::create(path("x.npy")), Tensor::from_doubles(DType::f32, {4}, kRates));
    formats::write_npy(File::create(path("r.npy")), Tensor::from_doubles(DType::f64, {4}, kRates));
    std::ofstream(path("k.cl")) << "typedef " << type << R"( T;
        __kernel void k(__global T* x, __global T* y, __global const T* r) {
          y[get_global_id(0)] = (T)FACTOR * x[get_global_id(0)];
        })";
    std::ofstream(path("k.toml")) << "source = 'k.cl'\nkernel = 'k'\nglobal = [4]\noptions = '-DFACTOR=3.9'\n"
                                  << "args = [{ state = 'x.npy' }, { output = [4] }, { input = 'r.npy' }]\n"
                                  << "[target]\noptions = '" << target_options << "'\n";
    return diagnose_kernel({path("k.toml"), reference, "opencl:rusticl"}, {});
  }
};

template <typename Kind>
std::optional<Kind> fact_in(const Facts& facts) {
  const Kind* found = find_fact<KernelFact, Kind>(facts);
  return found == nullptr ? std::nullopt : std::optional(*found);
}

std::vector<Cause> verdicts_in(const Report& report) {
  std::vector<Cause> verdicts;
  verdicts.reserve(report.kernel->items.size());
  for (const KernelItem& item : report.kernel->items) verdicts.push_back(item.verdict);
  return verdicts;
}

TEST_F(LogisticMap, TwoDevicesPartOnlyWhereItIsChaotic) {
  const Report report = diagnose("opencl:rusticl", "1");
  ASSERT_TRUE(report.kernel);
  EXPECT_THAT(verdicts_in(report), ElementsAre(Cause::consistent, Cause::consistent, Cause::chaotic, Cause::chaotic));
  EXPECT_THAT(report.kernel->first_difference.value().sources, ElementsAre(FirstDifference::Source::contraction));
}

TEST_F(LogisticMap, ChaosDoesNotHideAWrongConstant) {
  const Report report = diagnose("opencl:pocl", "0.999");
  ASSERT_TRUE(report.kernel);
  EXPECT_EQ(verdicts_in(report), std::vector(4, Cause::wrong_result));
}

TEST_F(LogisticMap, SavedTrajectoriesShowWhereOneItemJumps) {
  const Report report =
      compare_trajectories({trajectory<float>("a.npy"), trajectory<double>("b.npy", 50 * kRates.size() + 1)}, 0, {});
  EXPECT_THAT(verdicts_in(report), ElementsAre(Cause::consistent, Cause::divergence, Cause::chaotic, Cause::chaotic));
  EXPECT_EQ(report.kernel->items[1].jump_step, 50);
  EXPECT_EQ(fact_in<Jump>(report.findings[0].facts).value().steps.first, 50);
  EXPECT_TRUE(fact_in<NothingWasRerun>(report.notes));
}

TEST_F(LogisticMap, AShorterTrajectoryIsComparedAsFarAsItGoes) {
  const Report report = compare_trajectories({trajectory<float>("a.npy"), trajectory<float>("b.npy", {}, 50)}, 0, {});
  EXPECT_EQ(fact_in<UnequalLengths>(report.notes).value().frames, 50);
  EXPECT_TRUE(fact_in<TargetEndsEarly>(report.findings[0].facts));
}

TEST_F(ScaledCopy, SaysWhatWasConvertedSkippedAndLeftIdle) {
  const Report report = diagnose("float", "opencl:rusticl", "-DFACTOR=3.9");
  ASSERT_TRUE(report.kernel);
  EXPECT_EQ(fact_in<NoDoubleReference>(report.kernel->skipped).value().obstacle.kind, PrecisionObstacle::Kind::no_real);
  const ConvertedArgument converted = fact_in<ConvertedArgument>(report.notes).value();
  EXPECT_EQ(std::pair(converted.from, converted.to), std::pair(DType::f64, DType::f32));
  const IdleState idle = fact_in<IdleState>(report.notes).value();
  EXPECT_EQ(idle.name, "x");
  EXPECT_FALSE(idle.items);
}

TEST_F(ScaledCopy, ALiteralThatIsAFloatOnOneSideIsNoDefect) {
  const Report report = diagnose("REAL", "opencl:pocl", "-DFACTOR=3.9f");
  ASSERT_THAT(report.findings, ElementsAre(testing::Field(&Finding::cause, Cause::consistent)));
  EXPECT_TRUE(fact_in<OnlyFloatsDiffer>(report.kernel->skipped));
}

}  // namespace
}  // namespace whydiff
