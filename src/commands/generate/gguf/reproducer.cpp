#include "commands/generate/gguf/reproducer.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "commands/generate/step_search.h"
#include "findings/facts/reproducer.h"
#include "findings/reproducer_results.h"
#include "metrics/alike.h"
#include "platform/output.h"
#include "platform/process.h"
#include "platform/storage.h"
#include "reproducer/bug_report.h"
#include "runtime/installation.h"
#include "runtime/locate.h"

namespace whydiff::generation {
namespace {

using namespace reproducer_facts;
using Json = nlohmann::json;

constexpr double kScriptStartSeconds = 60;
/// The script fails at this share of the error that was seen, and at the second error if that was NaN.
constexpr double kShareThatFails = 0.5;
constexpr double kLargestLimit = 0.05;

Json layout_of(const ggml::Record& record) {
  return {{"type", record.type->name},
          {"type_number", record.type->number},
          {"ne", Shape(record.shape.rbegin(), record.shape.rend())},
          {"nb", Shape(record.strides.rbegin(), record.strides.rend())}};
}

class Package {
 public:
  Package(const RecordedRun& run, const Node& node, const std::string& folder)
      : run_(run),
        node_(node),
        kernel_(run.imported.kernels.at(node.outputs[0])),
        folder_(std::make_shared<StagedOutput>(folder)) {
    require_unused(folder);
    account_.path = folder;
  }

  /// Nothing if an operand is a cache in blocks, whose bytes are not kept.
  std::optional<Reproducer> write(const Spec& spec, const Options& options, const Report& report) {
    const ggml::Record& record = run_.records[kernel_];
    const Tensor expected = evaluate_on(run_.imported.model, node_, run_.tensors);
    const Tensor got = load(run_.tensors, node_.outputs[0]);
    Json description = layout_of(record);
    description.update(
        {{"operation", record.operation},
         {"parameters", record.parameters},
         {"device", record.device},
         {"limit", std::min(kShareThatFails * measure_alike(expected, got).value().relative_l2, kLargestLimit)}});
    if (description["limit"] == 0) description["limit"] = kLargestLimit;
    if (!record.type->plain || !add_sources(description)) return std::nullopt;
    add("expected.bin", converted(expected, DType::f64));
    add("device_output.bin", got);
    add("case.json", description.dump(1, ' ', false, Json::error_handler_t::replace));
    const std::string script = add("reproduce.py", File::open(worker_file("ggml_reproduce.py")).read_all());

    BugReport& bug = account_.bug;
    bug.finding = report.findings.front();
    bug.cause = bug.finding.cause;
    bug.nodes = {node_};
    bug.output = {node_.outputs[0], got.dtype(), expected.shape(), got.shape(), measure_alike(expected, got)};
    bug.side = report.target;
    bug.setup = setup_of(spec);
    bug.form = BugReport::Form::ggml;
    account_.script = try_script(script, spec, report.target.library, options.timeout);
    account_.reproduced = account_.script.outcome == Reproducer::ScriptRun::Outcome::fails;
    account_.staged = folder_;
    return account_;
  }

 private:
  std::string add(const std::string& name, std::string_view bytes) {
    const File file = folder_->create_member(name);
    file.write(0, bytes.data(), bytes.size());
    account_.bytes += std::ssize(bytes);
    return file.name();
  }
  void add(const std::string& name, const Tensor& tensor) {
    add(name, {reinterpret_cast<const char*>(tensor.data()), tensor.byte_size()});
  }

  bool add_sources(Json& description) {
    const ggml::Record& record = run_.records[kernel_];
    const std::vector<std::optional<std::size_t>> operands = ggml::operands_of(run_.records, kernel_);
    const TensorMap& weights = run_.imported.model.graph.initializers;
    const auto describe = [&](std::size_t position) -> Json {
      const auto operand = std::ranges::find(operands, std::optional(position));
      // What is no operand is the result's own memory.
      if (operand == operands.end()) return "result";
      const std::string& name = node_.inputs.at(operand - operands.begin());
      const Tensor tensor = weights.contains(name) ? weights.at(name) : load(run_.tensors, name);
      Json source = layout_of(run_.records[position]);
      if (!run_.records[position].type->plain && tensor.dtype() != DType::u8) return false;
      source["file"] = fmt::format("input_{}.bin", operand - operands.begin());
      if (std::ranges::count(account_.original_tensors, name) > 0 && written_.contains(source["file"])) return source;
      written_.insert(source["file"]);
      add(source["file"], tensor);
      account_.original_tensors.push_back(name);
      account_.bug.operands.push_back({name, weights.contains(name), tensor.dtype(), tensor.shape()});
      return source;
    };
    for (const std::optional<std::size_t>& source : record.sources)
      description["sources"].push_back(source ? describe(*source) : Json());
    if (std::ranges::count(operands, std::optional(kernel_)) > 0) description["before"] = describe(kernel_);
    return std::ranges::count(description["sources"], Json(false)) == 0;
  }

  static Reproducer::ScriptRun try_script(const std::string& script, const Spec& spec, const std::string& library,
                                          double timeout) {
    using enum Reproducer::ScriptRun::Outcome;
    if (spec.is_remote()) return {remote};
    try {
      Process process({find_python({"python"}), {"-B", script, std::filesystem::path(library).parent_path().string()}});
      const int status = process.wait(timeout + kScriptStartSeconds, "running");
      if (status == 1 && process.output().find("FAIL: ") != std::string::npos) return {fails};
      Names lines = split(process.output(), '\n');
      std::erase(lines, "");
      return {status == 0 ? shows_nothing : could_not_run, lines.empty() ? "" : lines.back()};
    } catch (const std::runtime_error& failure) {
      return {could_not_run, failure.what()};
    }
  }

  const RecordedRun& run_;
  const Node& node_;
  std::size_t kernel_;
  std::shared_ptr<StagedOutput> folder_;
  NameSet written_;
  Reproducer account_;
};

}  // namespace

void add_graph_reproducer(const RecordedRun& run, const Spec& spec, const Options& options, Report& report) {
  if (options.reproducer.empty() || report.verdict() != Verdict::fail) return;
  const auto note = [&](ReproducerFact fact) { report.notes.emplace_back(std::move(fact)); };
  const Finding& finding = report.findings.front();
  try {
    std::optional<Reproducer> account;
    if (is_fault(finding) && finding.cause != Cause::graph_rewrite && run.imported.kernels.contains(finding.tensor)) {
      const Node& node = run.truth.node(run.truth.edges.producer(finding.tensor).value());
      account = Package(run, node, options.reproducer).write(spec, options, report);
    }
    if (account) {
      report.reproducer = std::make_shared<Reproducer>(std::move(*account));
    } else {
      note(NotWritten{Hindrance::in_no_one_call});
    }
  } catch (const WriteError& failure) {
    note(Failed{failure.reason(), options.reproducer});
  } catch (const std::runtime_error& failure) {
    note(Failed{failure.what()});
  }
}

}  // namespace whydiff::generation
