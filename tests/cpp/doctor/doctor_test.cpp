#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>
#include <unistd.h>

#include <fstream>

#include "../core/scratch_folder.h"
#include "commands/doctor/clinfo.h"
#include "commands/doctor/codes.h"
#include "commands/doctor/devices.h"
#include "commands/doctor/doctor.h"
#include "commands/doctor/driver_findings.h"
#include "commands/doctor/layers.h"
#include "commands/doctor/opencl.h"
#include "commands/doctor/vulkan.h"

namespace whydiff {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::EndsWith;
using namespace doctor_facts;

template <typename Kind>
Kind fact_in(const Facts& facts) {
  const Kind* found = find_fact<DoctorFact, Kind>(facts);
  if (found == nullptr) throw std::logic_error("there is no such fact");
  return *found;
}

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
  std::vector<Finding> judge(const std::string& library, std::optional<ProbeFailure> failure = {},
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
    const DeniedFile file = fact_in<IdleDriver>(findings[0].facts).gpu.value().denied.value();
    EXPECT_THAT(file.path, EndsWith("dev/dri/renderD128"));
    EXPECT_NE(file.group, "");
  }
  const ProbeFailure refusal{Cause::driver_error, ProbeStep::list_platforms, "refused", -6};
  EXPECT_THAT(judge("libigdrcl.so", refusal), has_cause(Cause::no_device));
  EXPECT_THAT(judge("libnvidia-opencl.so.1"), has_cause(Cause::idle_driver));
}

TEST_F(IntelMachine, ADriverThatMissesItsOwnGpuFails) {
  const std::vector<Finding> findings = judge("libigdrcl.so");
  ASSERT_THAT(findings, has_cause(Cause::no_device));
  const UnreachableGpu gpu = fact_in<IdleDriver>(findings[0].facts).gpu.value();
  EXPECT_EQ(gpu.vendor, Vendor::intel);
  EXPECT_FALSE(gpu.denied || gpu.has_device_files);
  EXPECT_THAT(judge("libRusticlOpenCL.so.1"), has_cause(Cause::idle_driver));
  EXPECT_THAT(judge("libigdrcl.so", {}, {.vendor = "Intel(R) Corporation", .type = "GPU"}),
              has_cause(Cause::idle_driver));
}

TEST_F(IntelMachine, AnErrorCodeIsExcusedOnlyWhereTheHardwareIsAbsent) {
  const ProbeFailure refusal{Cause::driver_error, ProbeStep::list_platforms, "refused", -6};
  EXPECT_THAT(judge("libamdocl64.so", refusal), has_cause(Cause::idle_driver));
  EXPECT_THAT(judge("libigdrcl.so", refusal), has_cause(Cause::driver_error));
  EXPECT_THAT(judge("libamdocl64.so", ProbeFailure{Cause::crash, ProbeStep::list_platforms}), has_cause(Cause::crash));
  write("dev/dxg", "");
  EXPECT_THAT(judge("libamdocl64.so", refusal), has_cause(Cause::driver_error));
}

class Doctor : public InScratchFolder {
 protected:
  /// Runs `action` with a variable set.
  static auto with_variable(const char* name, const std::string& value, const auto& action) {
    const std::string former = environment_variable(name);
    setenv(name, value.c_str(), 1);
    auto result = action();
    former.empty() ? unsetenv(name) : setenv(name, former.c_str(), 1);
    return result;
  }

  Facts facts_of_icd(const std::string& content) const {
    std::ofstream(path("bad.icd")) << content;
    const OpenclRegistry registry =
        with_variable("OCL_ICD_VENDORS", path("bad.icd"), [] { return find_opencl_drivers({}); });
    return judge_drivers(registry, {probe_driver(registry.drivers.at(0), kProbeTimeout)}, {}, kProbeTimeout)
        .at(0)
        .facts;
  }

  Facts facts_of_sycl_ls(const std::string& script) const {
    std::ofstream(path("sycl-ls")) << "#!/bin/sh\n" << script << '\n';
    fs::permissions(path("sycl-ls"), fs::perms::owner_all);
    return with_variable("PATH", path(""), [] { return probe_sycl({.timeout = kProbeTimeout}); }).findings.at(0).facts;
  }

  DoctorResults results_of_paste(const std::string& text) const {
    std::ofstream(path("clinfo.txt")) << text;
    return *examine_clinfo(path("clinfo.txt")).doctor;
  }
};

TEST_F(Doctor, SaysWhatIsStrayInAnIcdFile) {
  using Kind = StrayCharacters::Kind;
  const auto kind_of = [&](const std::string& content) { return fact_in<StrayCharacters>(facts_of_icd(content)).kind; };
  EXPECT_EQ(kind_of("libm.so.6\r\n"), Kind::carriage_return);
  EXPECT_EQ(kind_of("\xef\xbb\xbflibm.so.6\n"), Kind::byte_order_mark);
  EXPECT_EQ(kind_of("libm.so.6 \n"), Kind::spaces_or_quotes);
  EXPECT_EQ(kind_of(std::string("\xff\xfel\0i\0b\0", 8)), Kind::utf16);
}

TEST_F(Doctor, SaysWhyAnIcdFileGivesNoDriver) {
  EXPECT_EQ(fact_in<UnloadableDriver>(facts_of_icd("")).driver.problem.value().kind, IcdProblem::Kind::empty);
  const auto problem_of = [&](const std::string& line) {
    return fact_in<UnloadableDriver>(facts_of_icd(line)).problem.value();
  };
  EXPECT_EQ(problem_of(path("bad.icd")).kind, LoadProblem::Kind::not_a_library);
  EXPECT_EQ(problem_of(path("libgone.so")).kind, LoadProblem::Kind::absent);
  EXPECT_THAT(problem_of("libm.so.6").message, testing::HasSubstr("clIcdGetPlatformIDsKHR"));
}

TEST_F(Doctor, AWorkingDriverWithoutAnyLoaderFails) {
  OpenclSurvey survey;
  EXPECT_THAT(judge_icd_loader(survey, false, 1).findings, testing::IsEmpty());
  survey.probes.push_back({{"good.icd", "libgood.so"}, "libgood.so", {}, {{"good", {}, {{{.type = "CPU"}, true}}}}});
  EXPECT_THAT(judge_icd_loader(survey, false, 1).findings, has_cause(Cause::driver_missing));
}

TEST_F(Doctor, SaysWhyVulkanListsNoneOfTheMachinesGpus) {
  // A driver for 32-bit programs has no device for this one.
  std::ofstream(path("libidle.so")) << std::string("\177ELF\1\1\1").append(1000, '\0');
  fs::create_directories(path("vulkan/icd.d"));
  std::ofstream(path("vulkan/icd.d/idle.json"))
      << R"({"file_format_version": "1.0.0", "ICD": {"library_path": "../../libidle.so", "api_version": "1.3.0"}})";
  const auto findings_on = [&](const Hardware& hardware) {
    return with_variable("XDG_DATA_DIRS", path(""),
                         [&] {
                           return probe_vulkan({hardware, kProbeTimeout});
                         })
        .layer.findings;
  };
  const std::vector<Vendor> gpus{Vendor::amd};
  EXPECT_THAT(findings_on({}), testing::IsEmpty());
  EXPECT_THAT(findings_on({gpus, true}), has_cause(Cause::idle_driver));
  EXPECT_THAT(findings_on({gpus, true, {{"/dev/dri/renderD128", Vendor::amd, "render"}}}), has_cause(Cause::no_device));
}

TEST_F(Doctor, LooksUpTheCodeThatSyclLsPrints) {
  const Facts facts = facts_of_sycl_ls("echo 'Native API returns: -999 (Unknown OpenCL error code)'; exit 3");
  EXPECT_EQ(std::get<ProbeFailure::Exit>(fact_in<LayerFailure>(facts).failure.symptom).status, 3);
  EXPECT_EQ(fact_in<PrintedCode>(facts).code.name, "PI_ERROR_UNKNOWN");
}

TEST_F(Doctor, CountsTheProcessorsBehindAPaste) {
  const std::string cpu = "Platform Name P\nNumber of devices 1\nDevice Name Octo\nDevice Type CPU\n";
  const std::string cards =
      "Platform Name G\nNumber of devices 2\nDevice Name gfx\nDevice Type GPU\nDevice Name gfx\nDevice Type GPU\n";
  const std::string emulator = "Platform Name E\nNumber of devices 1\nDevice Name Emulator\nDevice Type Accelerator\n";
  const DoctorResults results = results_of_paste("Number of platforms 4\n" + cpu + cards + cpu + emulator);
  ASSERT_EQ(results.certain.size(), 1);
  EXPECT_EQ(fact_in<ProcessorCount>(results.certain).entries, 5);
  EXPECT_EQ(fact_in<ProcessorCount>(results.certain).processors, 3);
  EXPECT_EQ(fact_in<Suspicion>(results.suspected).of, Suspicion::Of::two_copies);
}

TEST_F(Doctor, SeesThatAPasteIsCutOff) {
  const DoctorResults results = results_of_paste("Number of platforms 1\nNumber of devices 2\nDevice Name gfx\n");
  EXPECT_NE((find_fact<DoctorFact, CutOff>(results.certain)), nullptr);
  EXPECT_EQ(fact_in<Suspicion>(results.suspected).of, Suspicion::Of::driver_ended_clinfo);
}

TEST(Differences, NameWhoHasATraitAndWhoLacksIt) {
  const Facts facts = differences_between(
      {{{.fma = true, .f64 = true}, {}, 0}, {{.fma = false, .f64 = false}, {}, 1}, {{}, {}, 2}, {{.f64 = true}}});
  ASSERT_EQ(facts.size(), 1);
  const auto unequal = fact_in<UnequalTrait>(facts);
  EXPECT_EQ(unequal.trait, FloatTrait::f64);
  EXPECT_THAT(unequal.with.devices, ElementsAre(0));
  EXPECT_THAT(unequal.without.devices, ElementsAre(1));
  EXPECT_TRUE(unequal.with.host && !unequal.without.host);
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
  codes_in(text);
  for (const DoctorDevice& device : clinfo.devices) RC_ASSERT(device.platform_index < std::ssize(clinfo.platforms));
  RC_ASSERT(count_processors(clinfo.devices) <= std::ssize(clinfo.devices));
}

}  // namespace
}  // namespace whydiff
