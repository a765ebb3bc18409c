// The worker for ONNX Runtime.

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <optional>

#include "host/relay.h"
#include "onnxruntime/assignment.h"
#include "onnxruntime/load_log.h"
#include "onnxruntime/plugin.h"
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
    check(ort()->CreateEnvWithCustomLogger(on_log, &log_, ORT_LOGGING_LEVEL_WARNING, "whydiff", &environment_));
    check(ort()->DisableTelemetryEvents(environment_));
    Message reply = choose_provider(request);
    reply.settings["version"] = ort().version();
    return reply;
  }

  Message load(const Message& request, std::string_view edited) override {
    session_.reset();
    log_.clear();
    const Owned<OrtSessionOptions> options = session_options();
    const std::filesystem::path path = std::filesystem::path(setting(request, "path")).make_preferred();
    OrtSession* created = nullptr;
    if (edited.empty()) {
      check(ort()->CreateSession(environment_, path.c_str(), options.get(), &created));
    } else {
      if (!setting(request, "external_weights").empty()) {
        check(ort()->AddSessionConfigEntry(options.get(), "session.model_external_initializers_file_folder_path",
                                           path.parent_path().string().c_str()));
      }
      check(ort()->CreateSessionFromArray(environment_, edited.data(), edited.size(), options.get(), &created));
    }
    session_.reset(created, ort()->ReleaseSession);
    assignment_ = provider_ == "CPU" ? "" : assignment_of(ort(), created);
    return {{}, {}, {}, log_.passes()};
  }

  protocol::Settings placement() override {
    protocol::Settings facts = log_.placement(provider_, plugin_ ? plugin_->hardware() : "");
    if (facts.contains("others")) facts["assigned"] = assignment_;
    return facts;
  }

  RequestMaker requests(const std::vector<std::string>& outputs, Use /*use*/) override {
    return [this, session = session_, outputs] { return make_request(ort(), session, outputs); };
  }

 private:
  const Ort& ort() const { return *ort_; }
  void check(OrtStatus* status) const { ort().check(status); }

  /// Settings: `provider`, its `device`, and the `plugin_library` that was found for it. That gives way to a provider
  /// that is built in, unless the SPEC has a `plugin` of its own.
  Message choose_provider(const Message& request) {
    const std::string name = setting(request, "provider");
    const std::string library = setting(request, "plugin_library");
    const std::vector<std::string> providers = built_in_providers(ort());
    const auto built_in =
        std::ranges::find_if(providers, [&](const std::string& each) { return lower_case(each) == lower_case(name); });
    if (built_in != providers.end() && !request.settings.contains("plugin")) {
      provider_ = *built_in;
      if (!setting(request, "device").empty()) {
        throw std::runtime_error("only a plugin's devices are chosen after a colon, and " + provider_ +
                                 " is built in. Use its own option, such as config.device_id=N");
      }
      return {{}, {{"shapes", provider_ == "CPU" ? "any" : ""}}};
    }
    if (library.empty()) return {{}, {{"lacks", "provider"}}, {}, providers};
    if (!Plugin::is_supported_by(ort())) return {{}, {{"lacks", "plugin_api"}}};
    const Plugin& plugin = plugin_.emplace(ort(), environment_, name, library, setting(request, "device"));
    if (!plugin.has_device()) return {{}, {{"lacks", "device"}}, {}, plugin.devices()};
    provider_ = plugin.provider();
    return {{}, {{"shapes", plugin.is_npu() ? "static" : ""}}, {}, plugin.devices()};
  }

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
    if (provider_ != "CPU") record_assignment(ort(), created);
    // Every key of the session's has a dot, and no provider's has.
    protocol::Settings provider_options;
    for (const auto& [key, value] : opened_with_.config) {
      if (provider_ != "CPU" && key.find('.') == std::string::npos) {
        provider_options[key] = value;
      } else {
        check(ort()->AddSessionConfigEntry(created, key.c_str(), value.c_str()));
      }
    }
    if (plugin_) {
      plugin_->append_to(created, provider_options);
    } else if (provider_ != "CPU") {
      append_provider(ort(), created, provider_, provider_options);
    }
    return options;
  }

  std::unique_ptr<Ort> ort_;
  Message opened_with_;
  std::string provider_;
  std::optional<Plugin> plugin_;
  LoadLog log_;
  std::string assignment_;
  OrtEnv* environment_ = nullptr;
  std::shared_ptr<OrtSession> session_;
};

}  // namespace
}  // namespace whydiff::worker

int main(int argc, char** argv) {
  using namespace whydiff::worker;
  return work_or_relay(argc, argv, [] {
    OnnxRuntime runtime;
    serve(runtime);
  });
}
