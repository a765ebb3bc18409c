#pragma once

#include <map>
#include <optional>
#include <string>
#include "core/dtype.h"
#include "core/text.h"
#include "device/device_model.h"

namespace whydiff {

/// Where the work of a side really ran.
struct Placement {
  /// The device or provider that the SPEC names.
  std::string asked;
  /// The share of the nodes that it ran. Nothing if it ran some, and the runtime does not say how many.
  std::optional<double> share;
  /// The devices or providers that ran the rest, and the nodes that fell back to them, as far as known.
  Names others;
  Names fallen_nodes;
  /// The device or provider that ran each node of a mixed run, by the node's first output, as far as known.
  std::map<std::string, std::string> ran_on;
};

/// What one side really was. Empty fields are unknown or don't apply.
struct Identity {
  /// The SPEC or path that the user gave.
  std::string label;
  std::string runtime;
  std::string version;
  std::string library;
  std::string device;
  std::optional<DType> precision;
  /// By the SPEC.
  std::optional<DType> asked_precision;
  std::optional<Placement> placement;
  /// As far as the run showed it.
  std::optional<DeviceModel> arithmetic;
  /// In a mixed run `arithmetic` is that of the device that was asked for, and these are the others', by name.
  std::map<std::string, DeviceModel> other_arithmetic;
  /// Inputs whose open extents were fixed to those of the data, since the device needs static shapes.
  Names bound_inputs;
  /// The plugin that was found for its provider, on the worker's machine.
  std::string plugin;
};

}  // namespace whydiff
