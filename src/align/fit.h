#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "align/facts.h"
#include "core/text.h"
#include "formats/arrangement.h"

namespace whydiff {

/// What opening a tensor shows.
struct Outline {
  DType dtype = DType::f32;
  Shape shape;
  bool is_typed = true;
  bool is_coarse = false;
};

Outline outline_of(const formats::Reader& reader);

/// A tensor that is to be read in the type and layout of its guide: its partner, or the model's true value.
struct Fit {
  enum class Outcome : std::uint8_t {
    as_stored,
    changed,
    /// No known layout relates the two shapes.
    unrelated,
    /// Its layout or its scale is unknown, as `problem` says.
    in_doubt,
    /// Not even its type is known, or reading it failed, as `problem` says.
    unreadable,
  };

  std::string name;
  const TensorEntry* entry = nullptr;
  const TensorEntry* guide = nullptr;
  Outline own;
  Outline due;
  bool is_input = false;
  /// Whether it is known to agree with its guide as it is stored.
  bool agrees = false;
  /// By `--map`.
  std::optional<formats::Layout> stated;
  /// Whether its guide is the target's tensor.
  bool is_reference = false;

  Outcome outcome = Outcome::as_stored;
  DType dtype = DType::f32;
  std::optional<formats::Arrangement> arrangement;
  align_facts::Basis basis = align_facts::Basis::shapes;
  std::optional<Misfit> problem;
  /// Set for an input in a layout that no inner tensor has, which the device may have been fed by mistake.
  bool has_layout_of_its_own = false;

  /// Whether the two shapes differ at most by axes of extent 1.
  bool has_due_extents() const;
  /// The entry as it is to be read. One with a problem throws it.
  TensorEntry fitted() const;
};

/// Decides for each of one side's tensors, given in execution order. With `needs_proof`, a shape alone does not settle
/// a layout: the values of some tensor must bear it out.
void fit_to_guides(std::vector<Fit>& fits, bool needs_proof);

/// Notes on what was done to each tensor, naming at most `shown` in each.
Facts describe_fits(const std::vector<Fit>& fits, WrongSide side, std::size_t shown);

/// For a tensor with no type and no guide: the entry in the type that its name or producer suggests, if any.
std::optional<TensorEntry> in_likely_type(const TensorEntry& entry);

/// Whether a tensor of this type may hold the bits of a float type that NumPy lacks, or quantized values.
bool may_encode_floats(DType dtype);

}  // namespace whydiff
