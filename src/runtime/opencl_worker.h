#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/tensor.h"
#include "platform/file.h"
#include "platform/process.h"
#include "runtime/opencl_errors.h"
#include "runtime/opencl_loader.h"
#include "runtime/secrets.h"

namespace whydiff {

namespace protocol {
struct Message;
struct TensorRecord;
}  // namespace protocol

// Each `id` below means something only to the worker that gave it.

struct OpenclLibrary {
  int id = 0;
  /// Where the dynamic linker found it.
  std::string path;
  /// The entry points that a driver does not offer in the way that some loader asks for them.
  Names lacks;
};

struct OpenclPlatform {
  int id = 0;
  std::string name;
  std::string vendor;
  std::string version;
  /// The one that holds its table of functions, if that is known.
  std::string library;
  /// What the extension cl_khr_icd asks of a platform.
  bool lists_icd_extension = false;
  bool has_suffix = false;
};

/// What the driver claims. Whatever it does not answer is empty or zero.
struct OpenclDevice {
  int id = 0;
  std::string name;
  std::string vendor;
  std::string version;
  std::string driver_version;
  /// "CPU", "GPU", "accelerator" or "other".
  std::string type;
  /// On the PCI bus.
  std::string address;
  Names extensions;
  std::int64_t compute_units = 0;
  /// CL_DEVICE_SINGLE_FP_CONFIG.
  std::uint64_t float_flags = 0;
  bool is_embedded = false;

  bool has(std::string_view extension) const;
};

struct OpenclProgram {
  int id = 0;
  /// The compiler's warnings.
  std::string log;
};

struct KernelArgument {
  enum class Kind : std::uint8_t {
    input,   ///< A buffer that holds the tensor.
    output,  ///< The same, and it is read back.
    value,   ///< The tensor's bytes, by value.
    local,   ///< Local memory of the tensor's size.
  };

  Kind kind = Kind::input;
  Tensor tensor;
};

/// OpenCL drivers in a process of their own. The order of calls is load, platforms, devices, use, build, run.
/// A driver's refusal is an OpenclError, after which the worker is still usable. Its crash, hang or exit is a
/// WorkerFailure, after which it is not.
class OpenclWorker {
 public:
  /// `timeout` is in seconds, for each call.
  explicit OpenclWorker(double timeout, const Environment& environment = {});

  /// Keeps these out of every log and message that a later call gives or throws.
  void hide(const Secrets& secrets) { secrets_.push_back(secrets); }

  /// Takes an OpenclDriver's library. Several may be loaded.
  OpenclLibrary load(const std::string& library, bool bind_now = false);
  /// In place of any driver. The loader's path may be a bare name.
  OpenclLibrary load(const OpenclLoader& loader);
  std::vector<OpenclPlatform> platforms(const OpenclLibrary& library);
  std::vector<OpenclDevice> devices(const OpenclPlatform& platform);
  /// Creates the context and queue in which later calls work.
  void use(const OpenclDevice& device);
  OpenclProgram build(const std::string& source, const std::string& options = "");
  /// Gives the `output` arguments after the run, in order. Without `local`, the driver chooses the work-group size.
  std::vector<Tensor> run(const OpenclProgram& program, const std::string& kernel,
                          const std::vector<KernelArgument>& arguments, const Shape& global, const Shape& local = {});

  /// Sends any request. `doing` completes "while ...". The caller links whydiff_protocol.
  protocol::Message call(const protocol::Message& request, const std::string& doing);
  /// Appends a tensor to the tensor file, where the worker's read_tensor finds it by the record.
  protocol::TensorRecord put(const std::string& name, const Tensor& tensor);
  /// Reads what the worker's append_tensor wrote.
  Tensor get(const protocol::TensorRecord& record) const;
  /// Clear it between calls, or it keeps growing.
  const File& tensor_file() const { return tensor_file_; }
  /// What the drivers have printed.
  std::string output() const { return process_.output(); }

 private:
  double timeout_;
  std::vector<Secrets> secrets_;
  File tensor_file_;
  Process process_;
};

/// Variables with which a loader that `can_choose` sees only this library.
Environment with_only_driver(const std::string& library);

}  // namespace whydiff
