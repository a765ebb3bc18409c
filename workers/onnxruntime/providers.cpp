#include "onnxruntime/providers.h"

#include <algorithm>
#include <cctype>
#include <vector>

namespace whydiff::worker {
namespace {

constexpr std::string_view kSuffix = "ExecutionProvider";

/// For the providers that have an options object of their own.
template <typename Options, typename Update, typename Append>
void append_with(const Ort& ort, OrtSessionOptions* session, const KeysAndValues& given,
                 OrtStatus* (*create)(Options**), Update update, Append append, void (*release)(Options*)) {
  Options* created = nullptr;
  ort.check(create(&created));
  const Owned<Options> options(created, release);
  ort.check(update(created, given.keys.data(), given.values.data(), given.keys.size()));
  ort.check(append(session, created));
}

void append_by_name(const Ort& ort, OrtSessionOptions* session, const std::string& provider,
                    const KeysAndValues& given) {
  std::string capitals = provider;
  std::ranges::transform(capitals, capitals.begin(), [](unsigned char letter) { return std::toupper(letter); });
  // The spelling that this call accepts varies with the provider and the release.
  OrtStatus* first_refusal = nullptr;
  for (const std::string& name : {long_name(provider), provider, capitals}) {
    OrtStatus* refusal = ort->SessionOptionsAppendExecutionProvider(session, name.c_str(), given.keys.data(),
                                                                    given.values.data(), given.keys.size());
    if (refusal == nullptr) return;
    if (first_refusal == nullptr) first_refusal = refusal;
  }
  // The rest export a function that takes a device number or flags, for which 0 is the default.
  auto* exported =
      ort.library().find<OrtStatus*(OrtSessionOptions*, int)>("OrtSessionOptionsAppendExecutionProvider_" + provider);
  ort.check(exported != nullptr && given.keys.empty() ? exported(session, 0) : first_refusal);
}

}  // namespace

KeysAndValues::KeysAndValues(const protocol::Settings& options) {
  for (const auto& [key, value] : options) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
}

std::string short_name(std::string provider) {
  const std::size_t suffix = provider.find(kSuffix);
  return suffix == std::string::npos ? provider : provider.erase(suffix, kSuffix.size());
}

std::string long_name(const std::string& provider) { return provider + std::string(kSuffix); }

std::vector<std::string> built_in_providers(const Ort& ort) {
  char** names = nullptr;
  int count = 0;
  ort.check(ort->GetAvailableProviders(&names, &count));
  std::vector<std::string> providers(count);
  std::transform(names, names + count, providers.begin(), short_name);
  ort.check(ort->ReleaseAvailableProviders(names, count));
  return providers;
}

void append_provider(const Ort& ort, OrtSessionOptions* session, const std::string& provider,
                     const protocol::Settings& options) {
  const KeysAndValues given(options);
  if (provider == "CUDA") {
    append_with(ort, session, given, ort->CreateCUDAProviderOptions, ort->UpdateCUDAProviderOptions,
                ort->SessionOptionsAppendExecutionProvider_CUDA_V2, ort->ReleaseCUDAProviderOptions);
  } else if (provider == "Tensorrt") {
    append_with(ort, session, given, ort->CreateTensorRTProviderOptions, ort->UpdateTensorRTProviderOptions,
                ort->SessionOptionsAppendExecutionProvider_TensorRT_V2, ort->ReleaseTensorRTProviderOptions);
    // What TensorRT leaves stays on the same GPU, as its makers advise.
    if (std::ranges::count(built_in_providers(ort), "CUDA") == 0) return;
    protocol::Settings same_device;
    if (options.contains("device_id")) same_device["device_id"] = options.at("device_id");
    append_provider(ort, session, "CUDA", same_device);
  } else if (provider == "CANN") {
    append_with(ort, session, given, ort->CreateCANNProviderOptions, ort->UpdateCANNProviderOptions,
                ort->SessionOptionsAppendExecutionProvider_CANN, ort->ReleaseCANNProviderOptions);
  } else if (provider == "Dnnl") {
    append_with(ort, session, given, ort->CreateDnnlProviderOptions, ort->UpdateDnnlProviderOptions,
                ort->SessionOptionsAppendExecutionProvider_Dnnl, ort->ReleaseDnnlProviderOptions);
  } else if (provider == "ROCM") {
    append_with(ort, session, given, ort->CreateROCMProviderOptions, ort->UpdateROCMProviderOptions,
                ort->SessionOptionsAppendExecutionProvider_ROCM, ort->ReleaseROCMProviderOptions);
  } else {
    append_by_name(ort, session, provider, given);
  }
}

}  // namespace whydiff::worker
