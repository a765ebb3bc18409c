#include "runtime/opencl_worker.h"

#include <algorithm>
#include <array>

#include "protocol/protocol.h"
#include "runtime/installation.h"
#include "runtime/session.h"

namespace whydiff {
namespace {

/// Some drivers pad their names with spaces.
std::string trimmed(const std::string& text) {
  const std::size_t first = text.find_first_not_of(' ');
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(' ') + 1 - first);
}

}  // namespace

bool OpenclDevice::has(std::string_view extension) const {
  return std::ranges::find(extensions, extension) != extensions.end();
}

Environment with_only_driver(const std::string& library) {
  // ocl-icd takes the first. Khronos's loader finds no folder there, and takes the second.
  return {{"OCL_ICD_VENDORS", library}, {"OCL_ICD_FILENAMES", library}};
}

OpenclWorker::OpenclWorker(double timeout, const Environment& environment)
    : timeout_(timeout),
      tensor_file_(File::in_memory("tensors")),
      process_({worker_program("opencl"), {}, environment, {&tensor_file_}}) {
  call({"open", {{"protocol", protocol::kVersion}}}, "starting");
}

protocol::Message OpenclWorker::call(const protocol::Message& request, const std::string& doing) {
  const auto hide_secrets_in = [&](std::string& words) {
    for (const Secrets& secrets : secrets_) words = without_secrets(words, secrets);
  };
  protocol::Message reply;
  try {
    reply = protocol::decode(process_.exchange(protocol::encode(request), timeout_, doing));
  } catch (WorkerFailure& failure) {
    std::ranges::for_each(failure.log, hide_secrets_in);
    throw;
  }
  protocol::Settings& facts = reply.settings;
  for (auto& [key, words] : facts) {
    if (key == "message" || key == "log") hide_secrets_in(words);
  }
  if (reply.verb != "done") throw OpenclError(facts["message"]);
  if (facts.contains("refused")) throw OpenclError(facts["refused"], std::stoi(facts["code"]), facts["log"]);
  return reply;
}

protocol::TensorRecord OpenclWorker::put(const std::string& name, const Tensor& tensor) {
  const std::int64_t offset = protocol::aligned(tensor_file_.size());
  tensor_file_.write(offset, tensor.data(), tensor.byte_size());
  return {name, static_cast<int>(tensor.dtype()), tensor.shape(), offset, std::int64_t(tensor.byte_size())};
}

Tensor OpenclWorker::get(const protocol::TensorRecord& record) const {
  Tensor tensor = Tensor::uninitialized(static_cast<DType>(record.type), record.shape);
  tensor_file_.read(record.offset, tensor.writable_data(), tensor.byte_size());
  return tensor;
}

OpenclLibrary OpenclWorker::load(const std::string& library, bool bind_now) {
  auto reply = call({"load", {{"library", library}, {"bind_now", bind_now ? "yes" : ""}}}, "being loaded");
  return {std::stoi(reply.settings["driver"]), reply.settings["path"], reply.names};
}

OpenclLibrary OpenclWorker::load(const OpenclLoader& loader) {
  const char* has_drivers = loader.kind == OpenclLoader::Kind::no_loader ? "" : "yes";
  auto reply = call({"load-loader", {{"library", loader.path}, {"has_drivers", has_drivers}}}, "being loaded");
  return {std::stoi(reply.settings["driver"]), reply.settings["path"]};
}

std::vector<OpenclPlatform> OpenclWorker::platforms(const OpenclLibrary& library) {
  auto reply = call({"platforms", {{"driver", std::to_string(library.id)}}}, "listing platforms");
  std::vector<OpenclPlatform> found;
  for (const std::string& id : reply.names) {
    const auto fact = [&](const char* key) { return trimmed(reply.settings[id + "." + key]); };
    found.push_back({std::stoi(id), fact("name"), fact("vendor"), fact("version"), fact("library"),
                     fact("extensions").find("cl_khr_icd") != std::string::npos, !fact("suffix").empty()});
  }
  return found;
}

std::vector<OpenclDevice> OpenclWorker::devices(const OpenclPlatform& platform) {
  auto reply = call({"devices", {{"platform", std::to_string(platform.id)}}}, "listing devices");
  std::vector<OpenclDevice> found;
  for (const std::string& id : reply.names) {
    const auto fact = [&](const char* key) { return trimmed(reply.settings[id + "." + key]); };
    found.push_back({std::stoi(id), fact("name"), fact("vendor"), fact("version"), fact("driver_version"), fact("type"),
                     fact("address"), split(fact("extensions"), ' '), std::stoll(fact("compute_units")),
                     std::stoull(fact("float_flags")), fact("profile") == "EMBEDDED_PROFILE"});
    std::erase(found.back().extensions, "");
  }
  return found;
}

void OpenclWorker::use(const OpenclDevice& device) {
  call({"context", {{"device", std::to_string(device.id)}}}, "creating a context");
}

OpenclProgram OpenclWorker::build(const std::string& source, const std::string& options) {
  auto reply = call({"build", {{"source", source}, {"options", options}}}, "building a kernel");
  return {std::stoi(reply.settings["program"]), reply.settings["log"]};
}

std::vector<Tensor> OpenclWorker::run(const OpenclProgram& program, const std::string& kernel,
                                      const std::vector<KernelArgument>& arguments, const Shape& global,
                                      const Shape& local) {
  constexpr std::array<const char*, 4> kKinds{"input", "output", "value", "local"};
  protocol::Message request{"run", {{"program", std::to_string(program.id)}, {"kernel", kernel}}};
  for (std::size_t i = 0; i < global.size(); ++i)
    request.settings[fmt::format("global{}", i)] = std::to_string(global[i]);
  for (std::size_t i = 0; i < local.size(); ++i) request.settings[fmt::format("local{}", i)] = std::to_string(local[i]);
  tensor_file_.clear();
  for (const KernelArgument& argument : arguments) {
    request.tensors.push_back(put(kKinds.at(static_cast<std::size_t>(argument.kind)), argument.tensor));
  }
  const protocol::Message reply = call(request, "running the kernel " + kernel);
  std::vector<Tensor> outputs;
  outputs.reserve(reply.tensors.size());
  for (const protocol::TensorRecord& record : reply.tensors) outputs.push_back(get(record));
  tensor_file_.clear();
  return outputs;
}

}  // namespace whydiff
