#include <cmath>

#include "commands/soak/soak.h"
#include "input_flags.h"
#include "shared_flags.h"

namespace whydiff {
namespace {

constexpr const char* kSoakExamples = R"(
Examples:
  whydiff soak model.onnx --target openvino:NPU --requests 4 --duration 600
  whydiff soak model.onnx --target python:runner.py --policy fresh --input samples/
  whydiff soak detector.onnx classifier.onnx --target ort:cuda -o results/)";

class SoakCommand final : public Command {
 public:
  SoakCommand() : Command("soak", "Check every output in a stream of requests") {}

  void declare(const Syntax& syntax, Settings& settings) override {
    syntax.add("MODEL", "", "ONNX files or OpenVINO IR (.xml); several run at once", &request_.models).required();
    syntax.add("--target", "SPEC", "The runtime and device to check (ort)", &request_.target);
    syntax.add("--reference", "SPEC", "The runtime that gives each input's right answer (exact)", &request_.reference);
    syntax.add("--requests", "N", "How many requests each model has in flight (4)", &request_.requests)
        .between(1, 1024);
    const Flag iterations =
        syntax.add("--iterations", "N", "Inferences for each --policy (1000)", &request_.iterations).between(1, 1e15);
    syntax.add("--duration", "SECONDS", "Run for this long instead", &request_.seconds)
        .between(1e-3, 1e9)
        .excludes(iterations);
    syntax
        .add("--policy", "", "Reuse the requests, or create one for each input (both, in turn)",
             [&](const std::string& policy) { request_.fresh = policy == "fresh"; })
        .one_of({"reuse", "fresh"});
    const Flag synchronous =
        syntax.add("--sync", "", "Run one request at a time, with blocking calls", &request_.synchronous);
    syntax.add("--async", "", "Keep all requests in flight (the default)", &asynchronous_).excludes(synchronous);
    syntax.add("--batch", "N", "Stack this many inputs in each request", &request_.batch).between(1, 65536);
    syntax.add("--samples", "N", "Distinct inputs for each model (16, or all that are given)", &request_.samples)
        .between(2, 256);
    syntax.add("-o,--output", "DIR", "Also write throughput_report.txt to this folder", &folder_);
    add_input_flags(syntax, request_.inputs);
    add_requirement_flags(syntax, settings);
    add_report_flags(syntax, settings);
    add_resource_flags(syntax, settings);
    syntax
        .add("--max-growth", "MIB", "Stop a stream whose memory has grown by this much (1024)",
             [&](const std::string& size) { request_.most_growth = std::llround(std::stod(size) * (1 << 20)); })
        .between(1, 1e9)
        .group("Resources");
    syntax.footer(kSpecHelp + kSoakExamples);
  }

  Names inputs() const override {
    return followed_by(followed_by(request_.models, paths_in_inputs(request_.inputs.inputs)),
                       paths_in_specs({request_.reference, request_.target}));
  }

  std::vector<ReportFile> reports() const override { return {throughput_report_in("-o", folder_)}; }

  CommandResult execute(const Settings& settings) override { return soak(request_, settings.options); }

 private:
  SoakRequest request_;
  bool asynchronous_ = false;
  std::string folder_;
};

}  // namespace

std::unique_ptr<Command> soak_command() { return std::make_unique<SoakCommand>(); }

}  // namespace whydiff
