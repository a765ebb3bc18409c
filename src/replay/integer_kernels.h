#pragma once

#include <functional>
#include <span>
#include <vector>

#include "replay/step_test.h"

// What integer hardware makes of the groups of a quantized model. Each is simulated exactly.

namespace whydiff {

/// The step, on a multiplier that takes one factor as signed 8-bit numbers with no zero point. A channel of weights
/// that does not fit gets a coarser scale, and an activation is clipped. There is one for each factor that may be it.
/// `slip` is the relative error of the multiplier that rescales weights, which tips their near ties.
std::vector<Scenario> with_signed_factors(const Truth& truth, const Scenario& step, double slip = 0);

/// Moves the values of an activation that an integer product takes as its second `factor`, by `draw` times a quarter
/// of what they may lose there. One of 16 bits is narrowed to 8. One that the kernel before wrote as signed bytes was
/// clipped to their range, so at an end of the recorded one its values may lie further out.
void disturb_second_factor(const Truth& truth, const Arithmetic& arithmetic, const std::string& factor,
                           std::span<double> values, const std::function<double()>& draw);

/// After `base`, puts each activation that stands in the place of a product's weights on a grid like theirs. Where its
/// own grid was a little finer, each of its small levels keeps its number, and so they all grow alike.
exact::Hooks requantizing_second_factors(const Truth& truth, const exact::Hooks& base);

/// Whether a leaf's levels lie at the ends of their range far more often than the true ones, and the step is wrong only
/// where it reads those. A kernel that spans the quantizer read what lay beyond the range, and that was not recorded.
bool is_wrong_where_saturated(const Truth& truth, const Recording& recording, const std::string& leaf,
                              const Expectation& expectation, const Assessment& assessment);

/// The grid on which an integer device holds this tensor. Too few levels show none, as beside a mask or among
/// small probabilities, and then it is the one that a converter would choose for the true values.
std::optional<Grid> grid_of_result(const Truth& truth, const std::string& tensor, const Tensor& got,
                                   const std::function<bool()>& reads_ruined_values);

/// Whether the nodes take 8-bit activations to one other scale, which hardware does with a short multiplier.
bool rescales(const Truth& truth, const NodeList& nodes);

/// Makes the quantizer's values go on as they came, as inside a kernel that spans two groups. False if its range does
/// the work of an activation, which no device may leave out.
bool skip_quantizer(const Truth& truth, std::size_t quantizer, Scenario& scenario);

}  // namespace whydiff
