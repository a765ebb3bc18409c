#include <fmt/core.h>

#include "commands/fix/fix.h"
#include "decoders/vocabulary.h"
#include "findings/requantization.h"
#include "input_flags.h"
#include "shared_flags.h"

namespace whydiff {
namespace {

constexpr const char* kFixExamples = R"(Examples:
  whydiff fix model.onnx --precision f16 --input samples/ -o model.f16.onnx
  whydiff fix model.onnx --like board.json --input samples/ -o model.f16.onnx
  whydiff fix model.onnx --precision f16 --input inputs.npz --max-relative-l2 0.002 -o model.f16.onnx
  whydiff fix model.onnx --target-model model.int8.onnx --input samples/ -o repaired.onnx
  whydiff fix model.onnx --target-model model.int8.onnx --remedies range,per-channel,float --input samples/ -o repaired.onnx)";

class FixCommand final : public Command {
 public:
  FixCommand() : Command("fix", "Convert a model to f16 or bf16 without losing accuracy, or repair a quantized one") {}

  void declare(const Syntax& syntax, Settings& settings) override {
    syntax.add("MODEL", "", "An ONNX file, in f32 or f16", &request_.model).required();
    syntax
        .add("--precision", "", "The type to convert to (f16)",
             [&](const std::string& name) { request_.precision = dtype_named(name); })
        .one_of({"f16", "bf16"});
    syntax.add("--like", "REPORT", "Convert for a device that computes like the target of this --json report",
               [&](const std::string& path) { request_.like = path; });
    syntax.add("--target-model", "FILE", "A quantized copy of MODEL, to repair instead of converting",
               &request_.target_model);
    syntax
        .add("--remedies", "A,B", "The repairs that your device supports (all): " + joined(remedy_names(), ", "),
             &request_.remedies)
        .split_at(',');
    syntax.add("--target", "SPEC", "A runtime on which the repaired model must pass too",
               [&](const std::string& spec) { request_.target = spec; });
    syntax.add("--prompt", "TEXT", "A sample for a quantized language model; may be repeated", &request_.prompts);
    syntax
        .add("--max-kl", "X",
             fmt::format("Limit on a language model's KL divergence at any token, in nats ({})",
                         generation::kUsualMaxKl),
             &max_kl_)
        .between(0, 1e6);
    syntax.add("--max-mean-kl", "X", "Limit the mean over a sample's tokens instead", &max_mean_kl_).between(0, 1e6);
    syntax.add("-o,--output", "FILE", "The model to write", &request_.output).required();
    add_input_flags(syntax, request_.inputs);
    add_requirement_flags(syntax, settings);
    add_report_flags(syntax, settings);
    add_resource_flags(syntax, settings);
    syntax.footer(kSpecHelp + "\n" + kFixExamples);
  }

  Names inputs() const override {
    return followed_by(followed_by({request_.model, request_.target_model, request_.like.value_or("")},
                                   paths_in_inputs(request_.inputs.inputs)),
                       paths_in_specs({request_.target.value_or("")}));
  }

  std::vector<Output> outputs() const override { return model_files("-o", request_.output); }

  CommandResult execute(const Settings& settings) override {
    if (max_kl_ >= 0) request_.max_kl = max_kl_;
    if (max_mean_kl_ >= 0) request_.max_mean_kl = max_mean_kl_;
    return fix(request_, settings.options);
  }

 private:
  FixRequest request_;
  double max_kl_ = -1;
  double max_mean_kl_ = -1;
};

}  // namespace

std::unique_ptr<Command> fix_command() { return std::make_unique<FixCommand>(); }

}  // namespace whydiff
