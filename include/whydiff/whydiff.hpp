// Comparing tensors, and saving them as a dump. It needs C++17, and the CMake target whydiff::whydiff.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#if !defined(_WIN32)
#define WHYDIFF_API __attribute__((visibility("default")))
#elif defined(WHYDIFF_BUILDING_API)
#define WHYDIFF_API __declspec(dllexport)
#else
#define WHYDIFF_API __declspec(dllimport)
#endif

namespace whydiff {
namespace v1 {

/// Bad input. The message names the file or tensor, and the remedy. A difference is a result, never an Error.
class WHYDIFF_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Numbered as in ONNX, so its element types, and ONNX Runtime's, can be cast to this.
enum class DType : std::uint8_t {
  f32 = 1,
  u8 = 2,
  i8 = 3,
  u16 = 4,
  i16 = 5,
  i32 = 6,
  i64 = 7,
  boolean = 9,
  f16 = 10,
  f64 = 11,
  u32 = 12,
  u64 = 13,
  bf16 = 16,
  f8e4m3fn = 17,
  f8e4m3fnuz = 18,
  f8e5m2 = 19,
  f8e5m2fnuz = 20,
};

/// Elements in the host's memory. It owns nothing, and is read only during the call that it is given to.
struct TensorView {
  const void* data = nullptr;
  DType dtype = DType::f32;
  std::vector<std::int64_t> shape;
  /// The elements, not bytes, from one index to the next along each axis. Empty if it is dense and row-major.
  std::vector<std::int64_t> strides = {};
};

/// A dense view of float, double, bool or integers.
template <typename T>
TensorView view(const T* data, std::vector<std::int64_t> shape) {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8 && (std::is_integral_v<T> || sizeof(T) >= 4),
                "Give a TensorView its DType for this type.");
  const auto by_size = [](DType one, DType two, DType four, DType eight) {
    return sizeof(T) == 1 ? one : sizeof(T) == 2 ? two : sizeof(T) == 4 ? four : eight;
  };
  const DType dtype = std::is_same_v<T, bool>       ? DType::boolean
                      : std::is_floating_point_v<T> ? (sizeof(T) == 4 ? DType::f32 : DType::f64)
                      : std::is_signed_v<T>         ? by_size(DType::i8, DType::i16, DType::i32, DType::i64)
                                                    : by_size(DType::u8, DType::u16, DType::u32, DType::u64);
  return {data, dtype, std::move(shape)};
}

/// In execution order.
using NamedTensors = std::vector<std::pair<std::string, TensorView>>;

/// One side of a comparison: the path of a dump, one tensor, or several.
using Dump = std::variant<std::string, TensorView, NamedTensors>;

/// As the flags of `whydiff compare`. Set them by name: later releases add more.
struct CompareOptions {
  /// An ONNX file, to replay each operator.
  std::string model;
  /// The quantized or converted twin that the target ran.
  std::string target_model;
  /// The model's inputs, if the dumps lack them.
  std::optional<Dump> inputs;
  /// A TOML file, as for `--map`.
  std::string map_file;
  /// The float type that the target computes in, if it should not be detected.
  std::optional<DType> precision;
  double min_cosine = 0.99;
  double max_relative_l2 = 0.05;
  double max_mismatch = 0;
  double atol = 0;
  std::vector<std::string> input_nodes;
  std::vector<std::string> output_nodes;
};

/// Numbered as the program's exit statuses are.
enum class Verdict : std::uint8_t { pass, fail, inconclusive };

/// The fields are the JSON report's keys.
struct Finding {
  /// Such as "overflow". Later releases may add causes.
  std::string cause;
  std::vector<std::string> nodes;
  std::string tensor;
  std::optional<std::int64_t> index;
  std::optional<bool> confirmed;
  std::string summary;
  std::vector<std::string> details;
  std::string advice;
};

struct Metrics {
  double cosine = 1;
  double relative_l2 = 0;
  double max_abs = 0;
  /// Places that differ with NaN or Inf on either side, which the other three leave out.
  std::int64_t non_finite_mismatches = 0;
};

/// A tensor that both sides have.
struct ComparedTensor {
  std::int64_t index = 0;
  std::string name;
  std::vector<std::int64_t> shape;
  bool meets_requirement = false;
  /// Nothing if the two could not be compared, and then `problem` says why.
  std::optional<Metrics> metrics;
  std::string problem;
};

/// Copies share their contents.
class Report {
 public:
  struct Contents;
  explicit Report(std::shared_ptr<const Contents> contents) : contents_(std::move(contents)) {}

  WHYDIFF_API Verdict verdict() const;
  /// The root cause comes first.
  WHYDIFF_API std::vector<Finding> findings() const;
  WHYDIFF_API std::vector<ComparedTensor> tensors() const;
  /// What the program prints, and what it writes for `--json` and `--html`.
  WHYDIFF_API std::string text() const;
  WHYDIFF_API std::string json() const;
  WHYDIFF_API std::string html() const;

 private:
  std::shared_ptr<const Contents> contents_;
};

/// Does what `whydiff compare` does. Safe to call from several threads.
WHYDIFF_API Report compare(const Dump& reference, const Dump& target, const CompareOptions& options = {});

/// With `unknown`, names such as "input" mark the inputs, and the last tensor is the output.
enum class Role : std::uint8_t { unknown, input, intermediate, output };

/// Saves tensors as a folder that `whydiff compare` reads. Each is in its file when `add` returns, so a crash loses
/// none of them.
class DumpWriter {
 public:
  /// Creates the folder. Throws if it exists and is not empty.
  WHYDIFF_API explicit DumpWriter(const std::string& folder);
  WHYDIFF_API DumpWriter(DumpWriter&& other) noexcept;
  WHYDIFF_API DumpWriter& operator=(DumpWriter&& other) noexcept;
  /// Closes it, but cannot report a failure to.
  WHYDIFF_API ~DumpWriter();

  /// Call it in execution order, with the model's own name for the tensor or its node. Safe from several threads.
  WHYDIFF_API void add(const std::string& name, const TensorView& tensor, Role role = Role::unknown);
  /// Records the tensors' exact names, types and roles. Nothing can be added afterwards.
  WHYDIFF_API void close();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace v1

using namespace v1;

}  // namespace whydiff

#undef WHYDIFF_API
