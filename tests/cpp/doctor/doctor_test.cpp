#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>
#include <unistd.h>

#include <fstream>

#include "../core/scratch_folder.h"
#include "commands/doctor/clinfo.h"
#include "commands/doctor/codes.h"
#include "commands/doctor/devices.h"
#include "commands/doctor/driver_findings.h"

namespace whydiff {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

/// A machine with an Intel GPU, whose /sys and /dev lie in the scratch folder.
class IntelMachine : public InScratchFolder {
 protected:
  void SetUp() override {
    InScratchFolder::SetUp();
    write("sys/bus/pci/devices/0000:00:02.0/class", "0x030000");
    write("sys/bus/pci/devices/0000:00:02.0/vendor", "0x8086");
    write("sys/class/drm/renderD128/device/vendor", "0x8086");
  }

  void write(const std::string& name, const std::string& content) const {
    fs::create_directories(fs::path(path(name)).parent_path());
    std::ofstream(path(name)) << content << '\n';
  }

  /// Root may open anything, so it looks as another user.
  Hardware survey() const {
    constexpr uid_t kNobody = 65534;
    fs::permissions(path(""), fs::perms::group_exec | fs::perms::others_exec, fs::perm_options::add);
    const uid_t user = geteuid();
    EXPECT_EQ(seteuid(user == 0 ? kNobody : user), 0);
    Hardware hardware = survey_hardware(path(""));
    EXPECT_EQ(seteuid(user), 0);
    return hardware;
  }

  /// Of a driver that lists no device, beside one whose device works.
  std::vector<Finding> judge(const std::string& library, std::optional<Failure> failure = {},
                             const OpenclDevice& other = {.type = "CPU"}) const {
    const DriverProbe idle{{"gpu.icd", library}, library, std::move(failure)};
    const DriverProbe sound{{"other.icd", "libother.so"}, "libother.so", {}, {{"other", {}, {{other, true}}}}};
    return judge_drivers({}, {idle, sound}, survey(), 1);
  }
};

auto has_cause(Cause cause) { return ElementsAre(testing::Field(&Finding::cause, cause)); }

TEST_F(IntelMachine, ADeviceFileThatTheUserMayNotOpenIsNamedWithItsGroup) {
  write("dev/dri/renderD128", "");
  fs::permissions(path("dev/dri/renderD128"), fs::perms::group_read | fs::perms::group_write);
  // The test's own group must not be let in.
  if (geteuid() == 0) {
    ASSERT_EQ(chown(path("dev/dri/renderD128").c_str(), 0, 4321), 0);
  }
  for (const char* library : {"libigdrcl.so", "libRusticlOpenCL.so.1"}) {
    const std::vector<Finding> findings = judge(library);
    ASSERT_THAT(findings, has_cause(Cause::no_device));
    EXPECT_THAT(findings[0].summary, HasSubstr("dev/dri/renderD128"));
    EXPECT_THAT(findings[0].advice, HasSubstr("usermod -aG"));
  }
  const Failure refusal{Cause::driver_error, "list platforms", "refused", -6};
  EXPECT_THAT(judge("libigdrcl.so", refusal), has_cause(Cause::no_device));
  EXPECT_THAT(judge("libnvidia-opencl.so.1"), has_cause(Cause::idle_driver));
}

TEST_F(IntelMachine, ADriverThatMissesItsOwnGpuFails) {
  const std::vector<Finding> findings = judge("libigdrcl.so");
  ASSERT_THAT(findings, has_cause(Cause::no_device));
  EXPECT_THAT(findings[0].advice, HasSubstr("kernel module"));
  EXPECT_THAT(judge("libRusticlOpenCL.so.1"), has_cause(Cause::idle_driver));
  EXPECT_THAT(judge("libigdrcl.so", {}, {.vendor = "Intel(R) Corporation", .type = "GPU"}),
              has_cause(Cause::idle_driver));
}

TEST_F(IntelMachine, AnErrorCodeIsExcusedOnlyWhereTheHardwareIsAbsent) {
  const Failure refusal{Cause::driver_error, "list platforms", "refused", -6};
  EXPECT_THAT(judge("libamdocl64.so", refusal), has_cause(Cause::idle_driver));
  EXPECT_THAT(judge("libigdrcl.so", refusal), has_cause(Cause::driver_error));
  EXPECT_THAT(judge("libamdocl64.so", Failure{Cause::crash, "list platforms"}), has_cause(Cause::crash));
  write("dev/dxg", "");
  EXPECT_THAT(judge("libamdocl64.so", refusal), has_cause(Cause::driver_error));
}

RC_GTEST_PROP(Clinfo, AnyOrderOfLabelsGivesDevicesOfListedPlatforms, ()) {
  const Names pieces{"Number of platforms",
                     "Number of devices",
                     "Platform Name",
                     "Platform #",
                     "Device #",
                     "Device Name",
                     "Name:",
                     "Device Type",
                     "Denormals",
                     "Single-precision Floating-point support",
                     "Device Topology:",
                     "PCI-E, 1:2.3",
                     "#OFFDEVICES",
                     "ERROR:",
                     " clGetDeviceIDs(-1)",
                     " : error -",
                     "[A/",
                     "]",
                     "0",
                     "2",
                     ": ",
                     "\n",
                     "\xc2"};
  const std::string text = joined(*rc::gen::container<Names>(rc::gen::elementOf(pieces)), "");
  Clinfo clinfo = read_clinfo_text(text);
  find_phantom_devices(clinfo.devices);
  explanations_of(text);
  for (const DoctorDevice& device : clinfo.devices) RC_ASSERT(device.platform_index < std::ssize(clinfo.platforms));
  RC_ASSERT(count_processors(clinfo.devices) <= std::ssize(clinfo.devices));
}

}  // namespace
}  // namespace whydiff
