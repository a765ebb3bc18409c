#include "arguments.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "core/error.h"
#include "formats/untyped.h"
#include "runtime/locate.h"

namespace whydiff::python {
namespace nb = nanobind;
namespace {

template <typename T>
T field(nb::handle object, const char* name) {
  T value{};
  const nb::object given = object.attr(name);
  if (nb::try_cast(given, value)) return value;
  throw nb::type_error(fmt::format("{} cannot be {}.", name, nb::repr(given).c_str()).c_str());
}

std::string path_field(nb::handle object, const char* name) {
  const auto path = field<std::optional<std::filesystem::path>>(object, name);
  if (path && path->empty()) throw Error("{} is an empty path. Give a file, or None.", name);
  return path.value_or("");
}

std::optional<DType> dtype_field(nb::handle object, const char* name) {
  const auto spelled = field<std::optional<std::string>>(object, name);
  if (!spelled) return std::nullopt;
  if (const std::optional<DType> dtype = formats::dtype_spelled(*spelled)) return dtype;
  throw Error("{} is \"{}\", which names no type. Give one such as \"f32\", \"f16\" or \"bf16\".", name, *spelled);
}

std::optional<DType> dtype_of(nb::dlpack::dtype dtype) {
  using enum nb::dlpack::dtype_code;
  if (dtype.lanes != 1 || dtype.bits % 8 != 0) return std::nullopt;
  const auto sized = [&](std::string_view kind) { return dtype_named(fmt::format("{}{}", kind, dtype.bits)); };
  switch (static_cast<nb::dlpack::dtype_code>(dtype.code)) {
    case Int: return sized("i");
    case UInt: return sized("u");
    case Float: return sized("f");
    case Bfloat: return sized("bf");
    case Bool: return DType::boolean;
    case Float8_E4M3FN: return DType::f8e4m3fn;
    case Float8_E4M3FNUZ: return DType::f8e4m3fnuz;
    case Float8_E5M2: return DType::f8e5m2;
    case Float8_E5M2FNUZ: return DType::f8e5m2fnuz;
    case Float8_E8M0FNU: return DType::f8e8m0;
    default: return std::nullopt;
  }
}

bool is_on_host(int device) {
  return device == nb::device::cpu::value || device == nb::device::cuda_host::value ||
         device == nb::device::rocm_host::value;
}

}  // namespace

formats::Array Arguments::array(nb::handle given, const std::string& origin) {
  const nb::object value = given.attr("value");
  nb::ndarray<nb::ro>& view = held_.emplace_back();
  if (!nb::try_cast(value, view, false) || !view.is_valid()) {
    const std::string message =
        nb::hasattr(value, "dtype")
            ? fmt::format(
                  "{} holds {}, which cannot be read through the buffer protocol or DLPack. Convert it to a dense "
                  "array of numbers on the CPU.",
                  origin, nb::str(nb::handle(nb::getattr(value, "dtype"))).c_str())
            : fmt::format("{} has the type {}, which is no array. Give one, such as numpy.array() makes.", origin,
                          nb::inst_name(value).c_str());
    throw nb::type_error(message.c_str());
  }
  if (!is_on_host(view.device_type())) throw Error("{} is in a device's memory. Copy it to the CPU.", origin);
  const std::optional<DType> stored = dtype_of(view.dtype());
  const std::optional<DType> meant = dtype_field(given, "dtype");
  if (!stored) throw Error("{} has a type that whydiff does not compare, such as a complex one. Convert it.", origin);
  return {field<std::optional<std::string>>(given, "name"),
          meant.value_or(*stored),
          {view.shape_ptr(), view.shape_ptr() + view.ndim()},
          {view.stride_ptr(), view.stride_ptr() + view.ndim()},
          view.data()};
}

TensorSource Arguments::arrays(nb::handle given) {
  const auto label = field<std::string>(given, "label");
  std::vector<formats::Array> all;
  for (const nb::handle each : given.attr("arrays")) {
    all.push_back(array(each, formats::origin_of(field<std::optional<std::string>>(each, "name"), label)));
  }
  return formats::open_arrays(label, all);
}

std::string Arguments::side(nb::handle given, std::optional<TensorSource>& in_memory) {
  if (given.is_none()) return "";
  if (nb::isinstance<nb::str>(given)) return nb::cast<std::filesystem::path>(given);
  return in_memory.emplace(arrays(given)).label;
}

InputRequest Arguments::inputs(nb::handle call) {
  InputRequest request;
  for (const nb::handle given : call.attr("inputs")) {
    std::optional<TensorSource> in_memory;
    const std::string path = side(given, in_memory);
    in_memory ? request.arrays.push_back(*in_memory) : request.inputs.push_back(path);
  }
  return request;
}

CompareRequest Arguments::compare_request(nb::handle call) {
  CompareRequest request{.model = path_field(call, "model"),
                         .target_model = path_field(call, "target_model"),
                         .inputs = inputs(call),
                         .map = path_field(call, "map_file"),
                         .dtype = dtype_field(call, "dtype")};
  request.reference = side(call.attr("reference"), request.reference_arrays);
  request.target = side(call.attr("target"), request.target_arrays);
  return request;
}

RunRequest Arguments::run_request(nb::handle call) {
  RunRequest request{path_field(call, "model"), path_field(call, "target_model"),
                     field<std::optional<std::string>>(call, "reference"),
                     field<std::optional<std::string>>(call, "target"), inputs(call)};
  request.inputs.shapes = field<Names>(call, "shapes");
  request.inputs.seed = field<std::uint64_t>(call, "seed");
  return request;
}

void use_this_python() {
  const nb::module_ sys = nb::module_::import_("sys");
  Names folders;
  for (const nb::handle entry : sys.attr("path")) {
    if (std::filesystem::path folder; nb::try_cast(entry, folder)) folders.push_back(folder);
  }
  set_host_python(field<std::optional<std::filesystem::path>>(sys, "executable").value_or(""), folders);
}

Options options_of(nb::handle call) {
  const nb::object given = call.attr("options");
  Options options{.requirement = {field<double>(given, "min_cosine"), field<double>(given, "max_relative_l2"),
                                  field<double>(given, "max_mismatch"), field<double>(given, "atol")},
                  .precision = dtype_field(given, "precision"),
                  .timeout = field<double>(given, "timeout"),
                  .memory = std::int64_t{field<std::uint32_t>(given, "memory_mib")} << 20,
                  .input_nodes = field<Names>(given, "input_nodes"),
                  .output_nodes = field<Names>(given, "output_nodes"),
                  .closeup = kQuickCloseup,
                  .reproducer = path_field(given, "repro")};
  check_ranges(options);
  if (!options.reproducer.empty() && call.attr("model").is_none())
    throw Error("a reproducer is cut from the model. Give model too.");
  return options;
}

}  // namespace whydiff::python
