#include "commands/kernel/kernel.h"
#include "shared_flags.h"

namespace whydiff {
namespace {

constexpr const char* kHelp =
    R"(A SPEC is opencl:WORD[,key=value...], for the device whose ICD file, platform or name has the word:
  contract=on|off              whether multiply-adds may be fused
  fast-math=on|off             adds -cl-fast-relaxed-math, or removes it and its like
  denormals=keep|flush         removes or adds -cl-denorms-are-zero
  options=..., config.KEY=X    more build options; a macro
  index=N                      one of several matching devices, from 0

A case is TOML, with paths relative to it. whydiff defines REAL as float or double:
  source = "lorenz.cl"
  kernel = "advance"
  global = [10]
  steps = 10000
  args = [{ state = "start.npy" }, { next = 0 }, { input = "r.npy" }, { real = 0.01 }]

A case holds one kernel. For a step made of several, or without OpenCL, save the steps and use compare's --time-axis.

Examples:
  whydiff kernel lorenz.toml --reference opencl:pocl,contract=off --target opencl:pocl,contract=on
  whydiff kernel lorenz.toml --reference opencl:pocl --target opencl:nvidia)";

class KernelCommand final : public Command {
 public:
  KernelCommand() : Command("kernel", "Say whether an OpenCL kernel differs by rounding, chaos or a defect") {}

  void declare(const Syntax& syntax, Settings& settings) override {
    syntax.add("CASE", "", "A TOML file that names the kernel and its arguments", &request_.case_file).required();
    syntax.add("--reference", "SPEC", "The device or build to compare with", &request_.reference).required();
    syntax.add("--target", "SPEC", "The device or build to examine", &request_.target).required();
    add_report_flags(syntax, settings);
    add_timeout_flag(syntax, settings);
    syntax.footer(kHelp);
  }

  Names inputs() const override { return {request_.case_file}; }

  CommandResult execute(const Settings& settings) override { return diagnose_kernel(request_, settings.options); }

 private:
  KernelRequest request_;
};

}  // namespace

std::unique_ptr<Command> kernel_command() { return std::make_unique<KernelCommand>(); }

}  // namespace whydiff
