// The worker for ONNX Runtime.

#include <cstdio>
#include <filesystem>

#include "onnxruntime/load_log.h"
#include "onnxruntime/providers.h"
#include "onnxruntime/request.h"

namespace whydiff::worker {
namespace {

void on_log(void* state, OrtLoggingLevel level, const char* /*category*/, const char* /*logger*/,
            const char* /*location*/, const char* message) {
  static_cast<LoadLog*>(state)->read(message);
  if (level >= ORT_LOGGING_LEVEL_ERROR) std::fprintf(stderr, "%s\n", message);
}

GraphOptimizationLevel level_named(const std::string& name) {
  if (name == "none") return ORT_DISABLE_ALL;
  if (name == "basic") return ORT_ENABLE_BASIC;
  return name == "extended" ? ORT_ENABLE_EXTENDED : ORT_ENABLE_ALL;
}

class OnnxRuntime final : public Runtime {
 public:
  Message open(const Message& request) override {
    ort_ = std::make_unique<Ort>(setting(request, "library"));
    opened_with_ = request;
    provider_ = provider_named(ort(), setting(request, "device").empty() ? "cpu" : setting(request, "device"));
    check(ort()->CreateEnvWithCustomLogger(on_log, &log_, ORT_LOGGING_LEVEL_WARNING, "whydiff", &environment_));
    check(ort()->DisableTelemetryEvents(environment_));
    return {{}, {{"version", ort().version()}}};
  }

  Message load(const Message& request, const std::string& edited) override {
    session_.reset();
    log_.clear();
    const Owned<OrtSessionOptions> options = session_options();
    const std::filesystem::path path = setting(request, "path");
    OrtSession* created = nullptr;
    if (edited.empty()) {
      check(ort()->CreateSession(environment_, path.c_str(), options.get(), &created));
    } else {
      if (!setting(request, "external_weights").empty()) {
        check(ort()->AddSessionConfigEntry(options.get(), "session.model_external_initializers_file_folder_path",
                                           path.parent_path().c_str()));
      }
      check(ort()->CreateSessionFromArray(environment_, edited.data(), edited.size(), options.get(), &created));
    }
    session_.reset(created, ort()->ReleaseSession);
    return {{}, {}, {}, log_.passes()};
  }

  protocol::Settings placement() override { return log_.placement(provider_); }

  RequestMaker requests(const std::vector<std::string>& outputs, Use /*use*/) override {
    return [this, session = session_, outputs] { return make_request(ort(), session, outputs); };
  }

 private:
  const Ort& ort() const { return *ort_; }
  void check(OrtStatus* status) const { ort().check(status); }

  /// The C API has no switch for handing a dead tensor's buffer to the next. The parallel mode does none of that, but
  /// is dropped unless it has a second thread.
  void stop_reusing_memory(OrtSessionOptions* options) const {
    check(ort()->SetSessionExecutionMode(options, ORT_PARALLEL));
    check(ort()->SetInterOpNumThreads(options, 2));
    check(ort()->DisableMemPattern(options));
    check(ort()->DisableCpuMemArena(options));
  }

  Owned<OrtSessionOptions> session_options() const {
    OrtSessionOptions* created = nullptr;
    check(ort()->CreateSessionOptions(&created));
    Owned<OrtSessionOptions> options(created, ort()->ReleaseSessionOptions);
    check(ort()->SetSessionLogSeverityLevel(created, ORT_LOGGING_LEVEL_VERBOSE));
    check(ort()->SetSessionGraphOptimizationLevel(created, level_named(setting(opened_with_, "opt"))));
    if (const std::string threads = setting(opened_with_, "threads"); !threads.empty()) {
      check(ort()->SetIntraOpNumThreads(created, std::stoi(threads)));
    }
    if (setting(opened_with_, "reuse") == "off") stop_reusing_memory(created);
    // Idle threads would otherwise spin on the cores that the diagnosis needs.
    check(ort()->AddSessionConfigEntry(created, "session.force_spinning_stop", "1"));
    // Every key of the session's has a dot, and no provider's has.
    protocol::Settings provider_options;
    for (const auto& [key, value] : opened_with_.config) {
      if (provider_ != "CPU" && key.find('.') == std::string::npos) {
        provider_options[key] = value;
      } else {
        check(ort()->AddSessionConfigEntry(created, key.c_str(), value.c_str()));
      }
    }
    if (provider_ != "CPU") append_provider(ort(), created, provider_, provider_options);
    return options;
  }

  std::unique_ptr<Ort> ort_;
  Message opened_with_;
  std::string provider_;
  LoadLog log_;
  OrtEnv* environment_ = nullptr;
  std::shared_ptr<OrtSession> session_;
};

}  // namespace
}  // namespace whydiff::worker

int main() {
  whydiff::worker::OnnxRuntime runtime;
  whydiff::worker::serve(runtime);
}
