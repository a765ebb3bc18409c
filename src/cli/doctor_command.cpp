#include "commands/doctor/doctor.h"
#include "shared_flags.h"

namespace whydiff {
namespace {

constexpr const char* kDoctorExamples = R"(Examples:
  whydiff doctor                                 probe this machine
  OCL_ICD_VENDORS=pocl.icd whydiff doctor        probe it with one OpenCL driver
  whydiff doctor --from clinfo.txt               diagnose another machine
  whydiff doctor --explain -999)";

class DoctorCommand final : public Command {
 public:
  DoctorCommand() : Command("doctor", "Check drivers and devices, and say why one doesn't work") {}

  void declare(const Syntax& syntax, Settings& settings) override {
    const Flag from = syntax.add("--from", "FILE", "Diagnose the clinfo output in this file (-: standard input)",
                                 [&](const std::string& path) { from_ = path; });
    syntax
        .add("--explain", "CODE", "Explain an OpenCL, SYCL, Level Zero or oneDNN error code",
             [&](const std::string& code) { code_ = code; })
        .excludes(from);
    add_report_flags(syntax, settings);
    settings.options.timeout = kProbeTimeout;
    add_timeout_flag(syntax, settings);
    syntax.footer(kDoctorExamples);
  }

  Names inputs() const override { return {from_ == "-" ? "/dev/stdin" : from_.value_or("")}; }

  CommandResult execute(const Settings& settings) override {
    if (code_) return explain_error(*code_);
    return from_ ? examine_clinfo(*from_) : examine_machine(settings.options.timeout);
  }

 private:
  std::optional<std::string> from_;
  std::optional<std::string> code_;
};

}  // namespace

std::unique_ptr<Command> doctor_command() { return std::make_unique<DoctorCommand>(); }

}  // namespace whydiff
