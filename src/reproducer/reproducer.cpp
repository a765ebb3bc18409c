#include "reproducer/reproducer.h"

#include <algorithm>
#include <filesystem>

#include "causes/failure.h"
#include "core/deadline.h"
#include "core/progress.h"
#include "findings/facts/reproducer.h"
#include "findings/instances.h"
#include "ir/read_model.h"
#include "platform/process.h"
#include "platform/python_layout.h"
#include "platform/storage.h"
#include "reproducer/bug_report.h"
#include "reproducer/provider_script.h"
#include "reproducer/reduction.h"
#include "reproducer/script.h"
#include "runtime/emulation.h"
#include "runtime/locate.h"
#include "runtime/secrets.h"

namespace whydiff {
namespace {

namespace fs = std::filesystem;
using namespace reproducer_facts;

/// Beside the run itself, for Python to start and import the runtime.
constexpr double kScriptStartSeconds = 60;

std::optional<Hindrance> obstacle_in(const Side& side, const Report& report) {
  const Finding& finding = report.findings.front();
  if (report.verdict() != Verdict::fail) return Hindrance::no_fault;
  if (finding.cause == Cause::input_mismatch) return Hindrance::different_inputs;
  if (side.is_exact() || (!report.target_model.empty() && !finding.wrong_side)) return Hindrance::fault_in_conversion;
  return std::nullopt;
}

/// The interpreter of the environment whose package holds the runtime that was run, or "".
std::string python_for(const Scene& scene) {
  const Spec& spec = scene.side.spec.value();
  if (spec.runtime == RuntimeKind::python) return find_python(spec);
  // PACKAGES/PACKAGE/FOLDER/LIBRARY
  const fs::path library = find_library(spec.is_built_in() ? parse_spec("ort") : spec);
  const fs::path packages = normal_path(library).parent_path().parent_path().parent_path();
  for (fs::path prefix = packages; prefix.has_relative_path(); prefix = prefix.parent_path()) {
    if (packages.filename() == "site-packages" && std::ranges::count(package_folders(prefix), packages) > 0)
      return python_of(prefix).string();
  }
  return "";
}

class Package {
 public:
  Package(const Scene& scene, const Sighting& sighting)
      : scene_(scene), sighting_(sighting), folder_(std::make_shared<StagedOutput>(scene.options.reproducer)) {
    require_unused(scene.options.reproducer);
    const Model& original = scene.truth.model;
    const Specimen& specimen = sighting.specimen;
    const Revision revision = specimen.revision(original, sighting.expected);
    model_path_ = write_revision(original, revision, *folder_, "model.onnx");
    int number = 0;
    for (const auto& [name, tensor] : specimen.inputs) add_tensor("input", number++, name, tensor);
    number = 0;
    for (const std::string& name : specimen.outputs) {
      if (sighting.expected.contains(name)) add_tensor("output", number, name, sighting.expected.at(name));
      if (name == sighting.output) add_tensor("device_output", number, name, as_numpy_holds(sighting.got));
      ++number;
    }
    add_text("reproduce.py", script_for(scene, sighting));
    if (!scene.is_live) return;
    const Spec& spec = scene.side.spec.value();
    if (is_emulated_by_casts(scene)) {
      write_revision(original, with_emulated_storage(revision, scene.truth, emulated_device(spec)), *folder_,
                     "emulated.onnx");
    } else if (spec.runtime == RuntimeKind::python && !spec.is_remote()) {
      add_text("runner.py", File::open(spec.device).read_all());
    }
  }

  const std::string& model_path() const { return model_path_; }

  Reproducer::ScriptRun try_script() const {
    using enum Reproducer::ScriptRun::Outcome;
    if (scene_.side.spec->is_remote()) return {remote};
    report_progress("running reproduce.py");
    try {
      const std::string python = python_for(scene_);
      if (python.empty()) return {no_python};
      const Secrets secrets = secrets_in(scene_.side.spec.value());
      Environment environment;
      for (const auto& [key, value] : secrets) environment[variable_for(key)] = value;
      if (scene_.side.spec->options.contains("plugin")) {
        environment[provider_script::kPluginVariable] = scene_.side.identity.plugin;
      }
      // A script that needs the emulator should find this very program.
      if (scene_.side.spec->is_built_in()) {
        environment["PATH"] = fmt::format("{}{}{}", fs::path(program_path()).parent_path().string(), kListSeparator,
                                          find_variable("PATH").value_or("/usr/bin"));
      }
      Process script({python, {"-B", fs::path(model_path_).replace_filename("reproduce.py").string()}, environment});
      const int status = script.wait(scene_.options.timeout + kScriptStartSeconds, "running");
      if (status == 1 && script.output().find("FAIL: ") != std::string::npos) return {fails};
      Names lines = split(without_secrets(script.output(), secrets), '\n');
      std::erase(lines, "");
      return {shows_nothing, lines.empty() ? "" : lines.back()};
    } catch (const std::runtime_error& failure) {
      return {could_not_run, failure.what()};
    }
  }

  void finish(Reproducer& account) const {
    account.bug = bug_report_for(scene_, sighting_);
    account.staged = folder_;
    for (const auto& entry : fs::recursive_directory_iterator(fs::path(model_path_).parent_path())) {
      if (entry.is_regular_file()) account.bytes += static_cast<std::int64_t>(entry.file_size());
    }
  }

 private:
  static Tensor as_numpy_holds(const Tensor& tensor) {
    return is_float(tensor.dtype()) && tensor.dtype() != DType::f64 ? converted(tensor, DType::f32) : tensor;
  }
  void add_tensor(std::string_view kind, int number, const std::string& name, const Tensor& tensor) {
    write_tensor_proto(name, tensor, folder_->create_member(fmt::format("test_data_set_0/{}_{}.pb", kind, number)));
  }
  void add_text(const std::string& name, const std::string& text) {
    folder_->create_member(name).write(0, text.data(), text.size());
  }

  const Scene& scene_;
  const Sighting& sighting_;
  std::shared_ptr<StagedOutput> folder_;
  std::string model_path_;
};

/// Nothing if the fault does not show again.
std::optional<Reproducer> rerun(const Scene& scene, const NameSet& avoided) {
  Rig rig(scene);
  std::optional<Sighting> sighting = isolate(rig, avoided);
  if (!sighting) return std::nullopt;
  Reproducer account{scene.options.reproducer};
  // A hang uses up the allowance at once, and every further trial would take as long.
  account.was_cut_short = rig.is_spent();
  const std::optional<WorkerFailure> failure = failure_in(scene.finding);
  if (account.was_cut_short && failure && failure->cause == Cause::hang) {
    list_original_values(scene.truth.model, sighting->specimen, account);
  } else {
    rig.renew();
    sighting = with_smaller_tensors(rig, *sighting);
    rig.renew();
    sighting = with_random_values(rig, *sighting, account);
  }
  const Package package(scene, *sighting);
  account.reproduced = rig.shows_in(read_model(package.model_path()), *sighting);
  if (!account.reproduced) return std::nullopt;
  account.script = package.try_script();
  package.finish(account);
  return account;
}

std::optional<Reproducer> from_recording(const Scene& scene) {
  Rig rig(scene);
  const std::optional<Sighting> sighting = isolate(rig, {});
  if (!sighting) return std::nullopt;
  Reproducer account{scene.options.reproducer};
  list_original_values(scene.truth.model, sighting->specimen, account);
  Package(scene, *sighting).finish(account);
  return account;
}

std::optional<Reproducer> reproduce(const Truth& truth, const Side& side, const Options& options,
                                    const Report& report) {
  Scene scene(truth, side, options, report.findings.front());
  NameSet avoided;
  for (const Finding& other : report.findings) {
    const bool is_fault =
        other.cause == Cause::wrong_operator || other.cause == Cause::graph_rewrite || other.cause == Cause::non_finite;
    if (is_fault) avoided.insert(other.nodes.begin(), other.nodes.end());
  }
  const Names own = instances_of(scene.finding).front().nodes;
  for (const std::string& node : own) avoided.erase(node);
  std::optional<Reproducer> account = scene.is_live ? rerun(scene, avoided) : std::nullopt;
  scene.is_live = false;
  if (!account && scene.symptom != Symptom::dead_worker) account = from_recording(scene);
  return account;
}

}  // namespace

void add_reproducer(const Truth& truth, const Side& side, const Options& options, Report& report) {
  const auto note = [&](ReproducerFact fact) { report.notes.emplace_back(std::move(fact)); };
  try {
    if (const std::optional<Hindrance> obstacle = obstacle_in(side, report)) {
      note(NotWritten{*obstacle});
    } else if (std::optional<Reproducer> account = reproduce(truth, side, options, report)) {
      report.reproducer = std::make_shared<Reproducer>(std::move(*account));
    } else {
      note(NotWritten{Hindrance::shows_in_no_part});
    }
  } catch (const WriteError& failure) {
    note(Failed{failure.reason(), options.reproducer});
  } catch (const Overdue& overdue) {
    note(Failed{overdue.what()});
  } catch (const std::runtime_error& failure) {
    note(Failed{failure.what()});
  }
}

}  // namespace whydiff
