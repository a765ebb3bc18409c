// Interpolate pads its input, and then does to each axis in turn what ONNX's Resize does.

#include <algorithm>
#include <cmath>

#include "exact/layout.h"
#include "exact/open.h"
#include "exact/operators/openvino/layers.h"

namespace whydiff::exact::openvino {
namespace {

/// OpenVINO adds this to a scaled length before it drops the fraction.
constexpr double kLengthTolerance = 1e-6;

struct Axis {
  Index number;
  Index input;
  Index output;
  /// Set if the model gives one that is not the ratio of the lengths.
  std::optional<double> scale;
};

Index version_of(const Call& call) { return call.int_attribute("version"); }

Value padded_input(const Call& call) {
  Shape pads;
  for (const char* name : {"pads_begin", "pads_end"}) {
    Shape side = call.ints_attribute(name, {});
    side.resize(call.rank(0));
    pads = followed_by(pads, side);
  }
  return standard(call, "Pad", {call.input(0), list_value(pads)});
}

Shape axis_numbers(const Call& call) {
  if (version_of(call) == 1) return call.ints_attribute("axes");
  const Index input = version_of(call) == 4 ? 3 : 2;
  return call.has(input) ? call.list(input) : first_numbers(call.rank(0));
}

/// Those that change.
std::vector<Axis> resized_axes(const Call& call, const Shape& shape) {
  const Shape numbers = checked_axes(axis_numbers(call), call.rank(0));
  const bool by_scales = call.choice("shape_calculation_mode", {"sizes", "scales"}) == "scales";
  const Reals given(call.tensor(by_scales && version_of(call) == 4 ? 2 : 1));
  require(given.size() == std::ssize(numbers), "it needs a size or a scale for each axis");
  std::vector<Axis> axes;
  for (Index i = 0; i < given.size(); ++i) {
    const Index input = shape[numbers[i]];
    const double scale = round_to(DType::f32, given[i]);
    const double length = by_scales ? round_to(DType::f32, static_cast<double>(input) * scale) : given[i];
    if (!(length >= 0 && length < 0x1p31)) throw Error("cannot resize {} values to {}", input, length);
    Axis axis{numbers[i], input, static_cast<Index>(length + kLengthTolerance)};
    if (length - static_cast<double>(axis.output) > kLengthTolerance) axis.scale = scale;
    if (axis.output != input) axes.push_back(axis);
  }
  return axes;
}

std::string transformation(const Call& call, std::string_view mode) {
  if (mode.ends_with("pillow")) return "half_pixel";
  if (version_of(call) > 1) {
    return std::string(call.choice("coordinate_transformation_mode", {"half_pixel", "pytorch_half_pixel", "asymmetric",
                                                                      "tf_half_pixel_for_nn", "align_corners"}));
  }
  if (call.flag("align_corners", true)) return "align_corners";
  // Version 1 does not say. OpenVINO reads it this way, except for linear sampling of anything but a plain image.
  if (mode.starts_with("linear") && (call.rank(0) != 4 || axis_numbers(call) != Shape{2, 3}))
    throw Unsupported("version 1 of Interpolate does not say where these samples lie");
  return "asymmetric";
}

Attributes resizing(const Call& call, std::string_view mode, const Axis& axis) {
  Attributes attributes{{"axes", Shape{axis.number}}, {"coordinate_transformation_mode", transformation(call, mode)}};
  if (mode == "nearest") {
    std::string_view rule =
        call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple"});
    if (rule == "simple" || version_of(call) == 1) rule = axis.output < axis.input ? "ceil" : "floor";
    attributes["nearest_mode"] = std::string(rule);
    return attributes;
  }
  attributes["mode"] = std::string(mode.find("cubic") == std::string_view::npos ? "linear" : "cubic");
  attributes["cubic_coeff_a"] = call.float_attribute("cube_coeff", -0.75F);
  if (mode.ends_with("pillow") || (mode == "linear" && call.flag("antialias")))
    attributes["antialias"] = attributes["exclude_outside"] = Index{1};
  return attributes;
}

Outputs interpolate(const Call& call) {
  const std::string_view mode =
      call.choice("mode", {"nearest", "linear", "linear_onnx", "cubic", "bilinear_pillow", "bicubic_pillow"});
  if (mode != "nearest" && !is_float(call.type(0))) throw Unsupported("interpolating integers is not implemented");
  Value y = padded_input(call);
  const std::vector<Axis> axes = resized_axes(call, y.tensor.shape());
  const auto shrinking = std::ranges::count_if(axes, [](const Axis& axis) { return axis.output < axis.input; });
  if (call.flag("antialias") && shrinking > 0 && mode != "nearest" && !mode.ends_with("pillow") &&
      (mode != "linear" || version_of(call) == 1 || shrinking < std::ssize(axes))) {
    throw Unsupported("the specification does not say what antialias does here");
  }
  // The specification's text has the ratio, and its reference code the scale.
  const bool uses_scales =
      std::ranges::any_of(axes, [](const Axis& axis) { return axis.scale.has_value(); }) &&
      transformation(call, mode) != "align_corners" &&
      open_answer(call, {"a scale that gives a fractional length", {"the scale", "the ratio of the lengths"}}) == 0;
  for (const Axis& axis : axes) {
    Values inputs{y, std::nullopt, std::nullopt, list_value({axis.output})};
    if (uses_scales && axis.scale) inputs = {y, std::nullopt, scalar_value(*axis.scale, DType::f32)};
    y = standard(call, "Resize", inputs, resizing(call, mode, axis));
  }
  return y;
}

constexpr Operator kInterpolationLayers[] = {
    {"Interpolate",
     interpolate,
     {.kind = Kind::interpolation,
      .properties = kRoundsCoordinates,
      .settings = InputSet::from(1),
      .own_types = InputSet::from(1),
      .terms = terms::input_coordinates},
     4,
     "coordinate_transformation_mode:half_pixel|align_corners|asymmetric|pytorch_half_pixel|tf_half_pixel_for_nn "
     "mode:nearest|linear_onnx|cubic nearest_mode:round_prefer_floor|round_prefer_ceil|floor|ceil antialias:flag "
     "cube_coeff:real align_corners:flag axes pads_begin pads_end shape_calculation_mode version"},
};

}  // namespace

Family interpolation_layers() { return kInterpolationLayers; }

}  // namespace whydiff::exact::openvino
