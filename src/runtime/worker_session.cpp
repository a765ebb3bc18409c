#include "runtime/worker_session.h"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "core/error.h"
#include "graph/edges.h"
#include "graph/onnx_writer.h"
#include "graph/openvino_ir.h"
#include "graph/packing.h"
#include "protocol/protocol.h"
#include "runtime/locate.h"

namespace whydiff {
namespace {

/// ONNX Runtime's rewrite rules. They can be turned off by name as its passes can, but its log never names them.
const Names kRewriteRules = split(
    "EliminateIdentity EliminateSlice UnsqueezeElimination EliminateDropout ExpandElimination CastElimination "
    "CastChainElimination PreShapeNodeElimination NoopElimination DivMulFusion FuseReluClip GemmSumFusion "
    "GemmTransposeFusion NotWhereFusion ConvAddFusion ConvMulFusion ConvBNFusion Pad_Fusion "
    "MatMul_BatchNormalization_Fusion ClipQuantRewrite ReluQuantRewrite LabelEncoderFusion",
    ' ');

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

}  // namespace

WorkerSession::WorkerSession(Spec spec, double timeout)
    : spec_(std::move(spec)),
      timeout_(timeout),
      identity_{spec_.text, spec_.runtime == RuntimeKind::openvino ? "OpenVINO" : "ONNX Runtime", "",
                find_library(spec_)},
      tensor_file_(File::in_memory("tensors")),
      model_file_(File::in_memory("model")),
      process_(find_worker(spec_), {&tensor_file_, &model_file_}) {
  protocol::Message request{"open", spec_.options, spec_.config};
  request.settings.insert({{"protocol", protocol::kVersion}, {"library", identity_.library}, {"device", spec_.device}});
  identity_.version = call(request, "starting", "").settings["version"];
}

protocol::Message WorkerSession::call(const protocol::Message& request, const std::string& doing,
                                      std::string_view remedy) {
  protocol::Message reply = protocol::decode(process_.exchange(protocol::encode(request), timeout_, doing));
  if (reply.verb != "done") {
    throw Error("{} failed while {}: {}{}", spec_.text, doing, on_one_line(reply.settings["message"]), remedy);
  }
  return reply;
}

void WorkerSession::load_file(const Model& model, bool external_weights) {
  protocol::Message request{"load", {{"path", std::filesystem::absolute(model.path.empty() ? "." : model.path)}}};
  if (external_weights) request.settings["external_weights"] = "yes";
  if (model.format == ModelFormat::openvino_ir && std::filesystem::exists(weights_path(model.path))) {
    request.settings["weights"] = weights_path(model.path);
  }
  model_path_ = model.path;
  protocol::Message reply = call(request, "loading " + model_path_,
                                 " Check that the model is valid, and that this runtime and device support it.");
  model_file_.clear();
  identity_.device = reply.settings["device"];
  identity_.precision = dtype_named(reply.settings["precision"]);
  logged_passes_ = std::move(reply.names);
}

void WorkerSession::load(const Model& model) {
  model_file_.clear();
  inputs_ = names_of(model.graph.inputs);
  const Edges edges(model.graph);
  std::stable_partition(inputs_.begin(), inputs_.end(), [&](const std::string& name) {
    return !edges.consumers(name).empty() || edges.is_output(name);
  });
  outputs_ = names_of(model.graph.outputs);
  load_file(model, false);
}

void WorkerSession::load(const Model& model, const Excerpt& excerpt) {
  model_file_.clear();
  const WrittenExcerpt written = model.document->write(model.graph, excerpt, model_file_);
  inputs_ = written.inputs;
  outputs_ = excerpt.outputs;
  load_file(model, written.has_external_weights);
}

bool WorkerSession::load(const Node& node, const TensorMap& inputs, const Opsets& opsets) {
  model_file_.clear();
  if (!write_single_node(node, inputs, opsets, model_file_)) return false;
  inputs_.clear();
  for (const auto& [name, tensor] : inputs) inputs_.push_back(name);
  outputs_ = node.outputs;
  std::erase(outputs_, "");
  load_file({node.name}, false);
  return true;
}

void WorkerSession::run(const TensorMap& inputs, const TensorSink& sink) {
  protocol::Message request{"run", {}, {}, outputs_};
  tensor_file_.clear();
  std::int64_t end = 0;
  for (const std::string& name : inputs_) {
    const Tensor& tensor = inputs.at(name);
    const Tensor bytes = packed(tensor);
    const std::int64_t offset = bytes.size() == 0 ? 0 : protocol::aligned(end);
    tensor_file_.write(offset, bytes.data(), bytes.byte_size());
    request.tensors.push_back(
        {name, static_cast<int>(tensor.dtype()), tensor.shape(), offset, static_cast<std::int64_t>(bytes.byte_size())});
    end = std::max(end, offset + request.tensors.back().bytes);
  }
  const protocol::Message reply = call(request, "running " + model_path_,
                                       " Check the inputs' shapes and values: give them with --input or --shape.");
  for (const protocol::TensorRecord& record : reply.tensors) {
    const std::optional<DType> dtype = dtype_from_onnx(record.type);
    if (!dtype) continue;
    const auto bytes =
        std::make_shared<Tensor>(Tensor::uninitialized(DType::u8, {std::int64_t(packed_size(*dtype, record.shape))}));
    tensor_file_.read(record.offset, bytes->writable_data(), bytes->byte_size());
    sink(record.name, unpacked(*dtype, record.shape, {bytes, bytes->data()}));
  }
  tensor_file_.clear();
}

Names WorkerSession::passes() const {
  if (logged_passes_.empty()) return {};
  Names passes = kRewriteRules;
  passes.insert(passes.end(), logged_passes_.begin(), logged_passes_.end());
  return passes;
}

}  // namespace whydiff
