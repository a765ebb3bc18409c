#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/statistics.h"
#include "core/text.h"
#include "findings/facts/cause.h"

namespace whydiff {

/// About a PyTorch model that ran in the caller's process.
namespace pytorch_facts {

/// Where a call was made. For a call of the backward pass, that of the forward call which it belongs to.
struct Place {
  std::string op_type;
  /// As `named_modules` has it.
  std::string module;
  /// "file:line".
  std::string source;
  bool is_backward = false;
};

/// Of each instance of the finding.
struct Called {
  std::vector<Place> places;
};

/// The call reads or writes a tensor that is not contiguous.
struct Strided {
  Shape shape;
  Shape strides;
  bool is_right_when_contiguous = false;
};

/// A random operator's values are not of its distribution.
struct WrongDraws {};

/// The model was run again with these modules in f32. None, if no choice made the outputs pass.
struct KeptInF32 {
  Names modules;
  /// Whether their results were cast back to the narrow type.
  bool casts_back = false;
};

struct Raised {
  std::string message;
  /// "CompilerError" if the compiler gave up, and so on.
  std::string type;
};

/// The model's own code hides an overflow, as by a clamp that only f16 takes.
struct HiddenOverflow {
  DType type = DType::f16;
  double largest_true_value = 0;
  Names outputs;
};

/// One side ran this line of the model, and the other did not.
struct OtherCode {
  std::string source;
  std::string module;
  bool is_in_target = false;
};

/// A call was wrong in one run, and right in the next.
struct WrongOnce {
  Place place;
};

/// The untouched run is wrong, while every call is right when it is watched.
struct WrongUnwatched {
  std::string output;
  /// Whether a second untouched run gave something else.
  bool varies = false;
};

struct Miscompiled {
  std::string backend;
  std::string output;
  /// "dynamo", "aot_autograd", "decompositions", or the backend's name.
  std::string stage;
  /// A part of that stage without which it is right, if one was found.
  std::string pass;
  /// The smallest subgraph that is still wrong. Empty if no captured graph is wrong by itself.
  Names nodes;
  std::vector<Place> places;
  bool was_cut_short = false;
  /// Python code with which the whole model was right.
  std::string setting;
  /// Nothing if the shapes differ.
  std::optional<Metrics> error;
  double eager_error = 0;
};

/// Where a module and its ONNX file part.
struct Parted {
  enum class Why : std::uint8_t { unknown, attribute, stale_weights, frozen_size, frozen_branch, training_mode };

  Why why = Why::unknown;
  std::string node_type;
  /// Of the node's result against the module's. Nothing if they have no like tensors there.
  std::optional<Metrics> error;
  std::optional<cause_facts::Pattern> pattern;
  /// Of stale weights: the file's tensor, and the module's. Of a frozen size: the file's input, if it declares that.
  std::string in_file;
  std::string in_module;
  /// Why the node cannot run, or what the input is declared as.
  std::string refusal;
  /// The line whose outcome a trace keeps.
  std::string frozen_source;
  /// Of the training mode: whether it is the file that is in it.
  bool file_trains = false;
};

// What keeps a run from passing.

struct Unjudgeable {
  enum class Reason : std::uint8_t {
    /// `detail` says why the model could not run in float64.
    unchecked_calls,
    nothing_compiled,
    random_while_compiled,
    random_in_export,
    /// Two runs in float64 differ.
    hidden_state,
    /// `detail` names them.
    outputs_unpaired,
    /// `detail` is exact's refusal.
    file_not_evaluated,
  };
  Reason reason = Reason::unchecked_calls;
  std::string detail;
};

// Notes.

/// These miss the requirement, but by no more than rounding does to a gradient.
struct RoughGradients {
  Names names;
};

/// The compiled run is right, and so this is no fault of it.
struct WrongOnlyInEager {
  Place place;
};

}  // namespace pytorch_facts

using PyTorchFact = std::variant<pytorch_facts::Called, pytorch_facts::Strided, pytorch_facts::WrongDraws,
                                 pytorch_facts::KeptInF32, pytorch_facts::Raised, pytorch_facts::HiddenOverflow,
                                 pytorch_facts::OtherCode, pytorch_facts::WrongOnce, pytorch_facts::WrongUnwatched,
                                 pytorch_facts::Miscompiled, pytorch_facts::Parted, pytorch_facts::Unjudgeable,
                                 pytorch_facts::RoughGradients, pytorch_facts::WrongOnlyInEager>;

}  // namespace whydiff
