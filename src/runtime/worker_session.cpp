#include "runtime/worker_session.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <sstream>

#include "core/error.h"
#include "ir/edges.h"
#include "ir/onnx/edited.h"
#include "ir/onnx/external_files.h"
#include "ir/onnx/packing.h"
#include "ir/onnx/writer.h"
#include "ir/openvino/reader.h"
#include "platform/folders.h"
#include "protocol/protocol.h"
#include "runtime/local_worker.h"
#include "runtime/locate.h"
#include "runtime/providers.h"
#include "runtime/remote/remote_worker.h"
#include "runtime/runner_session.h"
#include "runtime/secrets.h"

namespace whydiff {
namespace {

/// ONNX Runtime's rewrite rules. They can be turned off by name as its passes can, but its log never names them.
const Names kRewriteRules = split(
    "EliminateIdentity EliminateSlice UnsqueezeElimination EliminateDropout ExpandElimination CastElimination "
    "CastChainElimination PreShapeNodeElimination NoopElimination DivMulFusion FuseReluClip GemmSumFusion "
    "GemmTransposeFusion NotWhereFusion ConvAddFusion ConvMulFusion ConvBNFusion Pad_Fusion "
    "MatMul_BatchNormalization_Fusion ClipQuantRewrite ReluQuantRewrite LabelEncoderFusion",
    ' ');

constexpr const char* kMendTheRunner = " Mend the runner, or install what it needs.";

/// Starting Python and importing NumPy is no call to a runtime, so a short --timeout does not cut it off.
constexpr double kPythonStartSeconds = 60;
/// A worker that sends several messages leaves far less than this between them.
constexpr double kMessageGapSeconds = 2;

std::unique_ptr<Worker> start_worker(const Spec& spec, WorkerHeap heap, double timeout) {
  return spec.is_remote() ? start_remote_worker(spec, heap, timeout) : std::make_unique<LocalWorker>(spec, heap);
}

Identity identity_of(const Spec& spec, protocol::Settings found) {
  if (spec.runtime == RuntimeKind::python)
    return {spec.text, std::string(file_name_of(spec.device)), "", found["library"]};
  return {.label = spec.text,
          .runtime = runtime_title(spec),
          .library = found["library"],
          .asked_precision = asked_precision_of(spec),
          .plugin = found["plugin_library"]};
}

WorkerFailure garbage_while(const std::string& doing) { return {Cause::crash, "sent garbage while " + doing, {}}; }

}  // namespace

/// Runtimes spread a message over lines, many of which only say where in their source it was raised.
std::string on_one_line(const std::string& message) {
  std::string text;
  for (const std::string& line : split(message, '\n')) {
    const std::size_t location = line.find("Exception from ");
    std::istringstream words(line.substr(0, location));
    for (std::string word; words >> word;) text += (text.empty() ? "" : " ") + word;
  }
  return as_sentence(text);
}

WorkerSession::WorkerSession(Spec spec, double timeout, WorkerHeap heap)
    : spec_(std::move(spec)),
      timeout_(timeout),
      worker_(start_worker(spec_, heap, timeout)),
      identity_(identity_of(spec_, worker_->found())),
      names_nodes_(spec_.runtime == RuntimeKind::onnxruntime && provider_of(spec_).name != "CPU") {
  const bool is_runner = spec_.runtime == RuntimeKind::python;
  protocol::Message request{"open", spec_.options, spec_.config};
  request.settings.erase("via");
  request.settings.insert(worker_->found().begin(), worker_->found().end());
  request.settings.insert({{"protocol", protocol::kVersion}, {"device", spec_.device}});
  try {
    const double limit = is_runner ? std::max(timeout_, kPythonStartSeconds) : timeout_;
    protocol::Message reply = exchange(protocol::encode(request), limit, "starting", "");
    identity_.version = reply.settings["version"];
    if (reply.settings.contains("lacks"))
      refuse_provider(spec_, identity_.version, reply.settings["lacks"], reply.names);
    devices_ = std::move(reply.names);
    const std::string& shapes = reply.settings["shapes"];
    if (!is_runner && shapes != "any") binding_ = shapes == "static" ? Binding::always : Binding::unknown;
  } catch (const WorkerFailure& failure) {
    // Nothing of the runner's has run yet.
    if (!is_runner) throw;
    throw Error(
        "{} cannot serve {}: {} It needs Python 3.8 or later with NumPy: activate such an environment, or add "
        "python=PATH.",
        identity_.library, spec_.text, as_sentence(failure.log.empty() ? failure.what() : failure.log.back()));
  }
}

protocol::Message WorkerSession::exchange(std::string bytes, double timeout, const std::string& doing,
                                          std::string_view remedy) {
  const auto hide_secrets_in = [&](std::string& words) { words = without_secrets(words, secrets_in(spec_)); };
  protocol::Message reply;
  try {
    reply = protocol::decode(worker_->exchange(std::move(bytes), timeout, doing));
    if (reply.settings.contains("device")) read_placement(reply.settings, given_nodes_, identity_);
    if (reply.verb == "beat") protocol::count_in(reply.settings, "finished");
  } catch (const protocol::Garbage&) {
    throw garbage_while(doing);
  } catch (WorkerFailure& failure) {
    std::ranges::for_each(failure.log, hide_secrets_in);
    throw;
  }
  for (auto& [key, words] : reply.settings) {
    if (key == "message" || key == "refusal") hide_secrets_in(words);
  }
  if (spec_.runtime == RuntimeKind::python && reply.settings.contains("device"))
    read_runner_identity(reply.settings, spec_, identity_);
  if (reply.verb != "error") return reply;
  const std::string& words = reply.settings["message"];
  const std::string of_provider = spec_.runtime == RuntimeKind::onnxruntime ? remedy_for_provider(words) : "";
  if (!of_provider.empty()) remedy = of_provider;
  throw Refusal(fmt::format("{} failed while {}: {}{}", spec_.text, doing, on_one_line(words), remedy), words, doing);
}

protocol::Message WorkerSession::call(const protocol::Message& request, const std::string& doing,
                                      std::string_view remedy) {
  return exchange(protocol::encode(request), timeout_, doing, remedy);
}

protocol::Message WorkerSession::listen(const std::string& doing) {
  return exchange("", timeout_ + kMessageGapSeconds, doing, "");
}

protocol::TensorRecord WorkerSession::put(const std::string& name, const Tensor& tensor) {
  const Tensor bytes = packed(tensor);
  const std::int64_t offset = bytes.size() == 0 ? 0 : protocol::aligned(worker_->tensor_bytes());
  worker_->write_tensors(offset, bytes.data(), bytes.byte_size());
  return {name, static_cast<int>(tensor.dtype()), tensor.shape(), offset, static_cast<std::int64_t>(bytes.byte_size())};
}

std::optional<Tensor> WorkerSession::get(const protocol::TensorRecord& record) const {
  const std::optional<DType> dtype = dtype_from_onnx(record.type);
  if (!dtype) return std::nullopt;
  std::int64_t size = -1;
  try {
    size = static_cast<std::int64_t>(packed_size(*dtype, record.shape));
  } catch (const Error&) {
    // No tensor has that shape.
  }
  if (size < 0 || record.offset < 0 || (size > 0 && size > worker_->tensor_bytes() - record.offset))
    throw garbage_while("running " + model_path_);
  const auto bytes = std::make_shared<Tensor>(Tensor::uninitialized(DType::u8, {size}));
  worker_->read_tensors(record.offset, bytes->writable_data(), size);
  return unpacked(*dtype, record.shape, {bytes, bytes->data()});
}

ModelFiles WorkerSession::files_of(const Model& model, const std::string& path, bool external_weights) const {
  ModelFiles files{absolute_path(path.empty() ? "." : path).parent_path()};
  const bool is_read = worker_->model_file().size() == 0;
  Names& own = path == model.path ? files.lasting : files.passing;
  if (is_read) own.emplace_back(file_name_of(path));
  if (model.format == ModelFormat::openvino_ir && std::filesystem::exists(weights_path(path)))
    own.emplace_back(file_name_of(weights_path(path)));
  // An edited copy lies beside the model only if it needs those.
  if (external_weights || (is_read && files.folder == absolute_path(model.path).parent_path())) {
    std::ranges::copy(external_files(model), std::back_inserter(files.lasting));
  }
  return files;
}

void WorkerSession::load_file(const Model& model, const std::string& path, bool external_weights) {
  const std::string folder = worker_->deliver(files_of(model, path, external_weights));
  const auto there = [&](const std::string& file) { return fmt::format("{}/{}", folder, file_name_of(file)); };
  protocol::Message request{"load", {{"path", there(path)}}};
  if (external_weights) request.settings["external_weights"] = "yes";
  if (model.format == ModelFormat::openvino_ir && std::filesystem::exists(weights_path(path))) {
    request.settings["weights"] = there(weights_path(path));
  }
  model_path_ = model.path;
  protocol::Message reply = call(request, "loading " + model_path_,
                                 spec_.runtime == RuntimeKind::python
                                     ? kMendTheRunner
                                     : " Check that the model is valid, and that this runtime and device support it.");
  worker_->model_file().clear();
  has_requests_ = !reply.settings.contains("no_requests");
  logged_passes_ = std::move(reply.names);
}

protocol::Message WorkerSession::load_as_it_is(const std::string& path, const Names& beside,
                                               protocol::Settings settings) {
  ModelFiles files{absolute_path(path).parent_path(), beside};
  files.lasting.emplace_back(file_name_of(path));
  settings["path"] = fmt::format("{}/{}", worker_->deliver(files), file_name_of(path));
  model_path_ = path;
  return call({"load", std::move(settings)}, "loading " + path, " Check that this build supports the model.");
}

void WorkerSession::load(const Model& model) {
  if (const Model* edited = edited_whole(model)) {
    load(*edited, {names_of(edited->graph.outputs)});
    return;
  }
  worker_->model_file().clear();
  inputs_ = names_of(model.graph.inputs);
  const Edges edges(model.graph);
  std::stable_partition(inputs_.begin(), inputs_.end(), [&](const std::string& name) {
    return !edges.consumers(name).empty() || edges.is_output(name);
  });
  outputs_ = names_of(model.graph.outputs);
  try {
    offer(model, std::nullopt, false);
  } catch (const Refusal& refusal) {
    if (spec_.runtime != RuntimeKind::python) throw;
    const WorkerFailure failure = runner_exception(refusal.words, "loading " + model.path);
    std::string message = fmt::format("{} {}.{}", spec_.text, failure.what(), kMendTheRunner);
    if (!failure.log.empty()) message.append(kTracebackFollows).append(joined(failure.log, "\n"));
    throw Refusal(message, refusal.words, refusal.doing);
  }
}

void WorkerSession::load(const Model& model, const Excerpt& excerpt) {
  worker_->model_file().clear();
  const WrittenExcerpt written = model.document->write(model.graph, excerpt, worker_->model_file());
  inputs_ = written.inputs;
  outputs_ = excerpt.outputs;
  offer(model, excerpt, written.has_external_weights);
}

void WorkerSession::load(const Model& model, const std::string& path, Names inputs, Names outputs) {
  inputs_ = std::move(inputs);
  outputs_ = std::move(outputs);
  load_file(model, path, false);
}

bool WorkerSession::load(const Node& node, const TensorMap& inputs, const Opsets& opsets) {
  worker_->model_file().clear();
  if (!write_single_node(node, inputs, opsets, worker_->model_file())) return false;
  inputs_.clear();
  for (const auto& [name, tensor] : inputs) inputs_.push_back(name);
  outputs_ = node.outputs;
  std::erase(outputs_, "");
  given_nodes_.clear();
  identity_.bound_inputs.clear();
  load_file({node.name}, "node.onnx", false);
  return true;
}

void WorkerSession::run(const TensorMap& inputs, const TensorSink& sink) {
  bind(inputs);
  protocol::Message request{"run", {}, {}, outputs_};
  worker_->clear_tensors();
  for (const std::string& name : inputs_) request.tensors.push_back(put(name, inputs.at(name)));
  const protocol::Message reply = call(request, "running " + model_path_,
                                       " Check the inputs' shapes and values: give them with --input or --shape.");
  std::multiset<std::string> asked(outputs_.begin(), outputs_.end());
  for (const protocol::TensorRecord& record : reply.tensors) {
    if (!asked.extract(record.name)) throw garbage_while("running " + model_path_);
    if (const std::optional<Tensor> tensor = get(record)) sink(record.name, *tensor);
  }
  worker_->clear_tensors();
}

Names WorkerSession::passes() const {
  if (logged_passes_.empty()) return {};
  Names passes = kRewriteRules;
  passes.insert(passes.end(), logged_passes_.begin(), logged_passes_.end());
  return passes;
}

}  // namespace whydiff
