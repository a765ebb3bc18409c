#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "align/fit.h"
#include "align/rules.h"
#include "causes/replayed_side.h"

namespace whydiff {

/// The entry in the input's type, if it can be given a shape that the input takes.
std::optional<Tensor> usable_input(const TensorEntry& entry, const ValueInfo& input,
                                   std::optional<formats::Layout> layout);

/// How a dump's tensors may differ from a model's.
struct Packing {
  bool lacks_batch = false;
  /// Plain, or with the channels last or first.
  formats::Layout layout = formats::Layout::plain;
};

/// A dump under the names of a model, with its tensors still as they are stored.
class BoundDump {
 public:
  /// Notes what was inferred, naming up to `shown` tensors. Throws if no tensor belongs to the model.
  BoundDump(WrongSide which, const Described& dump, const Model& model, std::size_t shown, Report& report);

  /// Adds a tensor unless the dump has it.
  void add(const std::string& name, const Tensor& tensor);
  /// The dumped input, if it is usable. `layout` is for a flat one.
  std::optional<Tensor> input(const ValueInfo& input, std::optional<formats::Layout> layout) const;
  /// Whether it has the tensor, with a type and a shape that shows its layout.
  bool shows_layout(const std::string& name) const;
  bool has(const std::string& name) const { return stored_.contains(name); }
  bool has_typed(const std::string& name) const;
  /// Those that can be read with no true value to go by, with this packing undone.
  Recording stand_ins(const Packing& packing) const;

  /// Reads each tensor in the type and layout of its true value, as far as that can be told.
  void fit(const Truth& truth);
  /// The tensors as last fitted, even those whose shapes still differ from the model's.
  Recording fitted() const;
  /// The stored form of an input in a layout that no inner tensor has.
  std::optional<Tensor> oddly_laid_out(const std::string& input) const;
  /// Whether quantization or printing has left inner tensors too rough to judge operators by.
  bool is_coarse() const;

  /// The side to judge. Tensors that would only look like wrong operators are set aside, and the report says so.
  Side side(const Truth& truth, const Names& left_out, Names& unreadable, Report& report) const;

 private:
  Recording typed() const;
  void store(const std::string& name, TensorEntry entry);
  /// Binds the tensors of a compiler's own graph anew, by their values.
  void identify(const Truth& truth);

  WrongSide which_;
  const Described& dump_;
  std::size_t shown_;
  Recording stored_;
  std::map<std::string, Outline> outlines_;
  Names unreadable_;
  std::vector<Fit> fits_;
  /// Of a compiler's own graph: the tensor that each entry's name suggests, by its origin, and what the values left.
  std::map<std::string, std::string> named_;
  Names unidentified_;
  Facts identification_;
};

}  // namespace whydiff
