#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "platform/child.h"
#include "platform/library.h"
#include "protocol/protocol.h"

/// The part of a worker that every runtime shares.
namespace whydiff::worker {

using protocol::Message;
using protocol::TensorRecord;

/// A tensor in the worker's memory.
struct HostTensor {
  TensorRecord record;
  void* data = nullptr;
};

/// Runs one inference at a time. Several requests of one model may run at once, each on any thread.
class Request {
 public:
  virtual ~Request() = default;
  /// Returns when the inference has ended. Calls `started` once, as near as it can to the runtime's taking it on.
  virtual void run(const std::vector<HostTensor>& inputs, const std::function<void()>& started) = 0;
  /// Those of that run, which the caller may overwrite. They last until the next run, or until they are dropped.
  virtual std::vector<HostTensor> outputs() = 0;
  virtual void drop_outputs() {}
};

using RequestMaker = std::function<std::unique_ptr<Request>()>;

/// A request is a model's only one, or one of a pool that is driven in either way.
enum class Use : std::uint8_t { alone, synchronous, asynchronous };

/// One runtime behind its C API. A std::exception from any call becomes an `error` reply.
class Runtime {
 public:
  virtual ~Runtime() = default;
  /// Settings: `library`, `device`, and the runtime's own options. Replies with `version`, and with the `shapes` that
  /// the device takes if its type tells: "any" or "static".
  virtual Message open(const Message& request) = 0;
  /// Settings: `path`. `edited` replaces that file's content unless it is empty, and lasts only for the call.
  virtual Message load(const Message& request, std::string_view edited) = 0;
  /// Where the last model that was loaded runs, as far as the runtime tells. It goes with the replies to `load`, `run`
  /// and `stream`, as a runtime may leave a device that fails. Settings: `device` and `precision`; `asked`, the device
  /// that the SPEC names; `own_nodes`, only if that runs any, and empty if their number is unknown; a line for each of
  /// the `others` that run the rest; and, as protocol/placed_nodes.h lists them, the nodes as they were `assigned` to
  /// providers, and as they were `placed` in the end.
  virtual protocol::Settings placement() { return {}; }
  /// Makes requests for these outputs of the last model that was loaded, which stays loaded as long as they need it.
  virtual RequestMaker requests(const std::vector<std::string>& outputs, Use use) = 0;
  /// Runs `count` calls of `task` at once, one of them on this thread.
  virtual void in_threads(int count, const std::function<void()>& task);
  /// Answers any other verb. By default it refuses.
  virtual Message other(const Message& request);
};

/// Gives the reply to a request. Its verb is set to `done`; a std::exception becomes an `error` reply.
using Handler = std::function<Message(const Message& request)>;

/// Answers requests until whydiff goes away, then ends the process. `open` must carry the setting `protocol`.
[[noreturn]] void serve(const Handler& handler);
[[noreturn]] void serve(Runtime& runtime);

/// Nothing if whydiff is gone.
std::optional<Message> receive_from(const ParentChannel& channel);

const File& tensor_file();
const File& model_file();

/// Sends a message ahead of the reply, to show that a long call is alive.
void send(const Message& message);

/// Copies the record's bytes out of the tensor file.
void read_tensor(const TensorRecord& record, void* destination);
/// Copies a tensor to the end of the tensor file, and gives its record with the offset set.
TensorRecord append_tensor(const HostTensor& tensor);

/// The bytes that a tensor of this ONNX type takes; negative for a type that whydiff does not hold.
std::int64_t byte_size(int type, const std::vector<std::int64_t>& shape);

/// The setting, or "" if it is absent.
std::string setting(const Message& message, const std::string& key);

}  // namespace whydiff::worker
