#include "commands/kernel/build.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <numeric>

#include "platform/folders.h"
#include "protocol/protocol.h"
#include "runtime/session.h"

namespace whydiff::kernel {
namespace {

using Kind = Argument::Kind;

/// The work-group size for a kernel that depends on it but does not say: one that devices have, and arrays allow.
constexpr std::int64_t kUsualGroup = 64;
constexpr std::int64_t kLargestGroup = 256;
/// How long one call to the worker keeps launching.
constexpr double kSliceSeconds = 0.5;
/// CL_OUT_OF_RESOURCES, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST and CL_INVALID_COMMAND_QUEUE from clFinish or a
/// read are how a GPU reports a kernel that crashed.
constexpr int kCrashCodes[] = {-5, -14, -36};

OpenclProgram compile(Device& device, const Program& program, const SourceWords& words, Names options,
                      const SourceEdits& edits) {
  if (words.resolved("REAL") == "REAL")
    options.emplace_back(edits.real == DType::f64 ? "-DREAL=double" : "-DREAL=float");
  options.emplace_back("-cl-kernel-arg-info");
  if (words.has("include")) {
    device.worker->call({"enter", {{"folder", absolute_path(program.path).parent_path().string()}}}, "starting");
    options.emplace_back("-I .");
  }
  try {
    return device.worker->build(edited_source(program.source, program.path, edits), joined(options, " "));
  } catch (const OpenclError& error) {
    Names log = split(error.log, '\n');
    std::erase(log, "");
    const auto first = std::ranges::find_if(log, [](const auto& line) { return line.find("error") != line.npos; });
    const std::string reason = first != log.end() ? *first : log.empty() ? error.what() : log[0];
    throw BuildError(fmt::format("{} does not build on {}: {}", program.path, device.identity.label, reason), log);
  }
}

Signature signature_of(Device& device, const OpenclProgram& built, const Program& program, const SourceWords& words,
                       DType real, DType case_real) {
  protocol::Message reply = device.worker->call(
      {"describe", {{"program", std::to_string(built.id)}, {"kernel", program.kernel}}}, "describing the kernel");
  if (!reply.settings.contains("count")) {
    const std::string& others = reply.settings["kernels"];
    throw Error("{} has no kernel \"{}\". It has {}.", program.path, program.kernel,
                others.empty() ? "none" : listed(split(others, ';')));
  }
  std::vector<Declaration> declarations(std::stoul(reply.settings["count"]));
  for (std::size_t i = 0; i < declarations.size(); ++i) {
    const auto fact = [&](const char* key) { return reply.settings[fmt::format("{}.{}", i, key)]; };
    declarations[i] = {fact("name"), fact("type"), fact("space")};
  }
  Signature signature{match_parameters(declarations, program, words, real, case_real)};
  for (std::size_t axis = 0; axis < program.global.size() && reply.names.at(0) != "0"; ++axis) {
    signature.group.push_back(std::stoll(reply.names.at(axis)));
  }
  return signature;
}

/// The largest powers of two that divide the range, as square as they can be, with at most `most` work items.
Shape group_within(const Shape& global, std::int64_t most) {
  if (element_count(global) <= most) return global;
  Shape group(global.size(), 1);
  for (std::int64_t before = 0; element_count(group) != before;) {
    before = element_count(group);
    for (std::size_t axis = 0; axis < group.size(); ++axis) {
      if (global[axis] % (2 * group[axis]) == 0 && 2 * element_count(group) <= most) group[axis] *= 2;
    }
  }
  return group;
}

Layout layout_of(const Program& program, const Signature& signature) {
  const std::vector<Argument>& arguments = program.arguments;
  auto counter = std::ranges::find(arguments, Kind::state, &Argument::kind);
  if (counter == arguments.end()) counter = std::ranges::find(arguments, Kind::output, &Argument::kind);
  Layout layout;
  layout.items = counter->shape.empty() ? 1 : counter->shape[0];
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].is_result()) continue;
    const Parameter& parameter = signature.parameters[i];
    layout.add({i, arguments[i].kind == Kind::state ? i : arguments[i].partner, parameter.name, parameter.dtype,
                arguments[i].shape});
  }
  return layout;
}

}  // namespace

Build::Build(Device& device, const KernelCase& kernel_case, const Program& program, const Names& options,
             const SourceEdits& edits)
    : device_(device), program_(program) {
  const SourceWords words(program.source, program.path);
  const OpenclProgram built = compile(device, program, words, options, edits);
  signature_ = signature_of(device, built, program, words, edits.real, kernel_case.real);
  layout_ = layout_of(program, signature_);
  for (std::size_t i = 0; i < program.arguments.size(); ++i) {
    const Argument& argument = program.arguments[i];
    const DType type = signature_.parameters[i].dtype;
    // A double build gets the values that the float one does, so that the two solve one problem.
    const bool is_widened = type == DType::f64 && edits.real != kernel_case.real;
    start_.push_back(converted(is_widened ? converted(argument.value, kernel_case.real) : argument.value, type));
    is_own_.push_back(!argument.is_buffer() && !identical(argument.value, kernel_case.reference.arguments[i].value));
  }
  try {
    bind(built, words);
  } catch (const OpenclError& error) {
    throw Error("{} cannot take the arguments of {}: {}.", device.identity.label, program.kernel, error.what());
  }
}

void Build::bind(const OpenclProgram& built, const SourceWords& words) {
  protocol::Message request{"bind", {{"program", std::to_string(built.id)}, {"kernel", program_.kernel}}};
  std::optional<std::int64_t> local_elements;
  for (std::size_t i = 0; i < program_.arguments.size(); ++i) {
    const Argument& argument = program_.arguments[i];
    const Parameter& parameter = signature_.parameters[i];
    const bool is_local = argument.kind == Kind::local;
    const std::int64_t count = element_count(argument.shape);
    protocol::TensorRecord& record = request.tensors.emplace_back();
    record.name = is_local ? "local" : argument.is_result() ? "result" : argument.is_buffer() ? "buffer" : "value";
    record.bytes = count * (is_local ? parameter.local_bytes : size_of(parameter.dtype));
    if (argument.kind == Kind::next) request.settings[fmt::format("partner{}", i)] = std::to_string(*argument.partner);
    if (is_local) local_elements = std::min(count, local_elements.value_or(kLargestGroup));
  }
  Shape group = program_.local.empty() ? signature_.group : program_.local;
  // Each driver would choose another size, and might overrun the kernel's local memory.
  if (group.empty() && (local_elements || words.has_groups())) {
    group = chosen_group_ = group_within(program_.global, local_elements.value_or(kUsualGroup));
  }
  for (std::size_t axis = 0; axis < program_.global.size(); ++axis) {
    request.settings[fmt::format("global{}", axis)] = std::to_string(program_.global[axis]);
    if (!group.empty()) request.settings[fmt::format("local{}", axis)] = std::to_string(group[axis]);
  }
  binding_ = device_.worker->call(request, "creating the kernel's buffers").settings["binding"];
}

std::optional<DType> Build::precision() const {
  for (const Layout::Result& result : layout_.results) {
    if (result.dtype == DType::f32 || result.dtype == DType::f64) return result.dtype;
  }
  for (const Parameter& parameter : signature_.parameters) {
    if (is_float(parameter.dtype)) return parameter.dtype == DType::f64 ? DType::f64 : DType::f32;
  }
  return std::nullopt;
}

Tensor Build::content(const Sample& sample, std::size_t argument) const {
  if (is_own_[argument]) return start_[argument];
  const Argument& given = program_.arguments[argument];
  if (sample[argument].size() > 0) return sample[argument];
  return given.kind == Kind::next ? sample[*given.partner] : Tensor(signature_.parameters[argument].dtype, given.shape);
}

Frames Build::step(std::span<const Sample> samples) {
  std::vector<std::int64_t> each(samples.size());
  std::iota(each.begin(), each.end(), 1);
  return launch(samples, each, false);
}

Frames Build::run(const Sample& from, const std::vector<std::int64_t>& steps) {
  return launch({&from, 1}, steps, true);
}

Frames Build::launch(std::span<const Sample> samples, const std::vector<std::int64_t>& recorded, bool iterates) {
  OpenclWorker& worker = *device_.worker;
  worker.tensor_file().clear();
  protocol::Message request{"launch",
                            {{"binding", binding_},
                             {"count", std::to_string(recorded.back())},
                             {"trade", iterates ? "yes" : ""},
                             {"guard", iterates ? "yes" : ""},
                             {"seconds", fmt::format("{}", std::min(kSliceSeconds, device_.timeout / 8))}}};
  for (std::size_t i = 0; i < program_.arguments.size(); ++i) {
    const Argument& argument = program_.arguments[i];
    if (argument.kind == Kind::local) continue;
    const std::size_t source = argument.kind == Kind::next && samples[0][i].size() == 0 ? *argument.partner : i;
    const bool is_constant = std::ranges::all_of(
        samples, [&](const Sample& sample) { return sample[source].data() == samples[0][source].data(); });
    const std::int64_t count = element_count(argument.shape);
    const DType type = signature_.parameters[i].dtype;
    Tensor contents = Tensor::uninitialized(type, {is_constant ? 1 : std::ssize(samples), count});
    for (std::int64_t copy = 0; copy < contents.shape()[0]; ++copy) {
      const Tensor one = content(samples[copy], i);
      convert_elements(one.dtype(), one.data(), type, contents.writable_data() + copy * count * size_of(type), count);
    }
    request.tensors.push_back(worker.put(std::to_string(i), contents));
    if (iterates && argument.kind != Kind::output) request.settings[fmt::format("once{}", i)] = "yes";
  }

  Frames frames{{}, recorded};
  for (const Layout::Result& result : layout_.results) {
    frames.results.push_back(Tensor::uninitialized(result.dtype, {std::ssize(recorded), std::int64_t(result.count)}));
  }
  const auto started = std::chrono::steady_clock::now();
  for (std::int64_t reached = 0; reached < recorded.back();) {
    const std::size_t done = std::ranges::upper_bound(recorded, reached) - recorded.begin();
    request.settings["first"] = std::to_string(reached);
    request.names.clear();
    for (std::size_t i = done; i < recorded.size(); ++i) request.names.push_back(std::to_string(recorded[i] - 1));
    protocol::Message reply;
    try {
      reply = worker.call(request, "running the kernel " + program_.kernel);
    } catch (const OpenclError& error) {
      if (error.function != "clEnqueueNDRangeKernel" && std::ranges::count(kCrashCodes, error.code) > 0) {
        throw WorkerFailure(Cause::crash, fmt::format("failed in the kernel {}: {}", program_.kernel, error.what()),
                            {});
      }
      throw Error("{} cannot launch {} over {}: {}. Check global, local and the size of local memory.",
                  device_.identity.label, program_.kernel, shape_text(program_.global), error.what());
    }
    for (std::size_t i = 0; i < frames.results.size(); ++i) {
      Tensor& result = frames.results[i];
      worker.tensor_file().read(reply.tensors.at(i).offset,
                                result.writable_data() + done * result.byte_size() / recorded.size(),
                                reply.tensors[i].bytes);
    }
    reached = std::stoll(reply.settings["reached"]);
    const int overrun = iterates ? std::stoi(reply.settings["overrun"]) : -1;
    if (overrun >= 0) overrun_ = signature_.parameters.at(overrun).name;
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - started;
  seconds_ = std::min(seconds_, elapsed.count() / recorded.back());
  return frames;
}

}  // namespace whydiff::kernel
