#include "runtime/runner_session.h"

#include <algorithm>
#include <filesystem>

#include "ir/edges.h"
#include "ir/onnx/edited.h"
#include "ir/openvino/reader.h"
#include "platform/folders.h"
#include "runtime/edited_copy.h"
#include "runtime/secrets.h"
#include "runtime/worker_session.h"

namespace whydiff {
namespace {

class RunnerSession final : public Session {
 public:
  RunnerSession(const Spec& spec, double timeout) : worker_(spec, timeout) {}

  const Identity& identity() const override { return worker_.identity(); }

  void load(const Model& model) override {
    model_path_ = model.path;
    if (const Model* edited = edited_whole(model)) return load(*edited, {names_of(edited->graph.outputs)});
    worker_.load(model);
    edited_.reset();
  }

  void load(const Model& model, const Excerpt& excerpt) override {
    if (ignores_edits_) throw unexposed();
    const Names originals = names_of(model.graph.outputs);
    Excerpt ordered = excerpt;
    // A runner that takes outputs by position then still gives the original ones their right names.
    const auto place = [&](const std::string& name) { return std::ranges::find(originals, name) - originals.begin(); };
    std::ranges::stable_sort(ordered.outputs, {}, place);
    inner_ = {ordered.outputs.begin(), ordered.outputs.end()};
    for (const std::string& name : originals) inner_.erase(name);

    const File content = File::in_memory("edited model");
    const WrittenExcerpt written = model.document->write(model.graph, ordered, content);
    const bool is_ir = model.format == ModelFormat::openvino_ir;
    auto edited =
        std::make_unique<EditedCopy>(content, is_ir ? ".xml" : ".onnx", written.has_external_weights ? model.path : "");
    if (is_ir && std::filesystem::exists(weights_path(model.path))) {
      add_name(weights_path(model.path), weights_path(edited->path()));
    }
    edited_ = std::move(edited);
    worker_.load(model, edited_->path(), written.inputs, ordered.outputs);
  }

  void run(const TensorMap& inputs, const TensorSink& sink) override {
    if (edited_) return run_edited(inputs, sink);
    try {
      worker_.run(inputs, sink);
    } catch (const Refusal& refusal) {
      throw runner_exception(refusal.words, "running " + model_path_);
    }
  }

 private:
  void run_edited(const TensorMap& inputs, const TensorSink& sink) {
    const TensorMap results = worker_.infer(inputs);
    const bool exposes = std::ranges::any_of(inner_, [&](const std::string& name) { return results.contains(name); });
    has_exposed_ = has_exposed_ || exposes;
    // What it does give may then come from another model, or bear another output's name.
    if (!inner_.empty() && !exposes) {
      ignores_edits_ = !has_exposed_;
      throw unexposed();
    }
    for (const auto& [name, tensor] : results) sink(name, tensor);
  }

  Error unexposed() const {
    return Error("{} returns none of the tensors that an edited model adds.", identity().label);
  }

  /// Ahead of the worker, so that it outlives it.
  std::unique_ptr<EditedCopy> edited_;
  WorkerSession worker_;
  std::string model_path_;
  /// The outputs that the edit adds.
  NameSet inner_;
  bool has_exposed_ = false;
  bool ignores_edits_ = false;
};

}  // namespace

std::unique_ptr<Session> open_runner_session(const Spec& spec, double timeout) {
  return std::make_unique<RunnerSession>(spec, timeout);
}

void read_runner_identity(const std::map<std::string, std::string>& facts, const Spec& spec, Identity& identity) {
  const auto said = [&](const std::string& key) { return facts.contains(key) ? facts.at(key) : ""; };
  const Secrets secrets = secrets_in(spec);
  if (facts.contains("runtime")) {
    identity.runtime = without_secrets(said("runtime"), secrets);
    identity.version = without_secrets(said("version"), secrets);
  }
  identity.device = without_secrets(said("device"), secrets);
  const bool is_integer = said("precision") == "int8";
  identity.precision = is_integer ? std::nullopt : dtype_named(said("precision"));
  identity.arithmetic = is_integer ? std::optional(DeviceModel{Number::i8}) : std::nullopt;
}

std::pair<std::string, Names> exception_and_traceback(const std::string& words) {
  Names lines = split(words, '\n');
  std::erase(lines, "");
  if (lines.empty()) return {};
  // The worker puts the exception itself first.
  return {lines.front(), Names(lines.begin() + 1, lines.end())};
}

WorkerFailure runner_exception(const std::string& traceback, const std::string& doing) {
  const auto [exception, lines] = exception_and_traceback(traceback);
  return {Cause::runtime_error,
          fmt::format("failed while {} ({})", doing, exception.empty() ? "an exception" : exception), lines};
}

}  // namespace whydiff
