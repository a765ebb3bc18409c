#include "commands/fix/fix.h"
#include "input_flags.h"
#include "platform/folders.h"
#include "shared_flags.h"

namespace whydiff {
namespace {

constexpr const char* kExamples = R"(Examples:
  whydiff fix model.onnx --precision f16 --input samples/ -o model.f16.onnx
  whydiff fix model.onnx --like board.json --input samples/ -o model.f16.onnx
  whydiff fix model.onnx --precision f16 --input inputs.npz --max-relative-l2 0.002 -o model.f16.onnx)";

class FixCommand final : public Command {
 public:
  FixCommand() : Command("fix", "Convert a model to f16, keeping in f32 the nodes that need it") {}

  void declare(const Syntax& syntax, Settings& settings) override {
    syntax.add("MODEL", "", "An ONNX file, in f32 or f16", &request_.model).required();
    syntax.add("--precision", "", "The type to convert to (f16)", [](const std::string&) {}).one_of({"f16"});
    syntax.add("--like", "REPORT", "Check it with the arithmetic of this JSON report's target",
               [&](const std::string& path) { request_.like = path; });
    syntax.add("-o,--output", "FILE", "The model to write", &request_.output).required();
    add_input_flags(syntax, request_.inputs);
    add_requirement_flags(syntax, settings);
    add_report_flags(syntax, settings);
    add_resource_flags(syntax, settings);
    syntax.footer(kExamples);
  }

  Names inputs() const override {
    return followed_by({request_.model, request_.like.value_or("")}, paths_in(request_.inputs));
  }

  std::vector<Output> outputs() const override {
    if (request_.output.empty()) return {};
    return {{"-o", request_.output}, {"-o", resolved_path(request_.output).string() + ".data"}};
  }

  CommandResult execute(const Settings& settings) override { return fix(request_, settings.options); }

 private:
  FixRequest request_;
};

}  // namespace

std::unique_ptr<Command> fix_command() { return std::make_unique<FixCommand>(); }

}  // namespace whydiff
