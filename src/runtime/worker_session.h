#pragma once

#include <optional>

#include "core/error.h"
#include "ir/onnx/adapting.h"
#include "runtime/session.h"
#include "runtime/worker.h"
#include "runtime/worker_placement.h"

namespace whydiff {

namespace protocol {
struct Message;
struct TensorRecord;
}  // namespace protocol

/// A worker's `error` reply.
class Refusal : public Error {
 public:
  Refusal(const std::string& message, std::string its_words, std::string its_work)
      : Error("{}", message), words(std::move(its_words)), doing(std::move(its_work)) {}

  /// The runtime's own, or a runner's traceback.
  std::string words;
  /// Completes "while ...".
  std::string doing;
};

/// A vendor's runtime, in a process of its own.
///
/// For a device that takes only static shapes, a model with open ones is really loaded by its first run, and again by
/// each run with other shapes. Until then the identity has no placement.
class WorkerSession final : public Session {
 public:
  WorkerSession(Spec spec, double timeout, WorkerHeap heap = WorkerHeap::quick);

  const Identity& identity() const override { return identity_; }
  void load(const Model& model) override;
  void load(const Model& model, const Excerpt& excerpt) override;
  /// Loads a model of this node alone. False if the node cannot be written.
  bool load(const Node& node, const TensorMap& inputs, const Opsets& opsets);
  void run(const TensorMap& inputs, const TensorSink& sink) override;
  Names passes() const override;

  /// Loads a file in place of the model's own.
  void load(const Model& model, const std::string& path, Names inputs, Names outputs);
  /// What the loaded model is fed, in the order that the worker needs.
  const Names& inputs() const { return inputs_; }
  /// The shapes that the model needs to be loaded with for these inputs. Empty if it takes any.
  InputShapes bound_shapes(const TensorMap& inputs) const;
  /// Loads it for these inputs. False if there was no need to.
  bool bind(const TensorMap& inputs);
  /// A plugin's, as they may follow its name in a SPEC.
  const Names& devices() const { return devices_; }
  /// False for a runner without `new_request`.
  bool has_requests() const { return has_requests_; }

  /// `doing` completes "while ...". An `error` reply is a Refusal that ends with `remedy`.
  protocol::Message call(const protocol::Message& request, const std::string& doing, std::string_view remedy);
  /// Waits for the next message of a call that sends several.
  protocol::Message listen(const std::string& doing);
  /// Loads a file that is no model of whydiff's, with the others in its folder that it needs.
  protocol::Message load_as_it_is(const std::string& path, const Names& beside,
                                  std::map<std::string, std::string> settings);
  Worker& worker() const { return *worker_; }
  /// Copies a tensor to the end of the tensor file.
  protocol::TensorRecord put(const std::string& name, const Tensor& tensor);
  /// Nothing for a type that whydiff does not hold. Throws a WorkerFailure if the tensor file has no such tensor.
  std::optional<Tensor> get(const protocol::TensorRecord& record) const;

 private:
  /// When open extents are fixed.
  enum class Binding : std::uint8_t { unknown, never, if_refused, always };

  /// What `load` was last given.
  struct Offer {
    const Model* model = nullptr;
    std::optional<Excerpt> excerpt;
    bool has_external_weights = false;
    InputShapes loaded_shapes;
    TensorMap loaded_sizes;
    /// Computes the sizes on the CPU, if the runtime will not fold them.
    std::unique_ptr<WorkerSession> size_source;
  };

  /// Sees whether the device takes a small model only with static shapes. A simulator's type says nothing of that.
  Binding probe_binding() const;
  /// Loads it, or waits for the inputs. An excerpt is in the model file already.
  void offer(const Model& model, std::optional<Excerpt> excerpt, bool external_weights);
  void load_offered(const InputShapes& shapes, const TensorMap& sizes);
  /// The integers that follow from the shapes. Unless they are constants, a device cannot know the shapes after them.
  TensorMap sizes_for(const TensorMap& inputs);
  /// What the runtime opens to load the model from `path`.
  ModelFiles files_of(const Model& model, const std::string& path, bool external_weights) const;
  void load_file(const Model& model, const std::string& path, bool external_weights);
  protocol::Message exchange(std::string bytes, double timeout, const std::string& doing, std::string_view remedy);

  Spec spec_;
  double timeout_;
  std::unique_ptr<Worker> worker_;
  Identity identity_;
  std::string model_path_;
  std::vector<GivenNode> given_nodes_;
  Offer offered_;
  Binding binding_ = Binding::never;
  /// Whether the work may be split, so that each node needs a name to be told by.
  bool names_nodes_ = false;
  Names devices_;
  Names inputs_;
  Names outputs_;
  Names logged_passes_;
  bool has_requests_ = true;
};

/// A runtime's message as one sentence.
std::string on_one_line(const std::string& message);

}  // namespace whydiff
