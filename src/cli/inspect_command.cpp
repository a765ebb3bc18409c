#include "commands/dump/dump.h"
#include "shared_flags.h"

namespace whydiff {
namespace {

class InspectCommand final : public Command {
 public:
  InspectCommand() : Command("inspect", "List the tensors of a dump or a model") {}

  void declare(const Syntax& syntax, Settings& settings) override {
    syntax.add("PATH", "", "A file or folder of saved tensors, or an .onnx, .xml or .gguf file", &path_).required();
    add_json_flag(syntax, settings);
    syntax.add("-v,--verbose", "", "Changes nothing: the list is always complete", &settings.verbose);
    syntax.footer("Examples:\n  whydiff inspect npu/\n  whydiff inspect model.onnx");
  }

  Names inputs() const override { return {path_}; }

  CommandResult execute(const Settings&) override { return inspect(path_); }

 private:
  std::string path_;
};

}  // namespace

std::unique_ptr<Command> inspect_command() { return std::make_unique<InspectCommand>(); }

}  // namespace whydiff
