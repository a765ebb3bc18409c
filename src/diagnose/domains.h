#pragma once

#include "diagnose/inputs.h"

namespace whydiff {

/// Made-up floats are of either sign, which a logarithm or a root cannot take. This moves them into a range that
/// every operator can, if there is one, and says so in `notes`. If not, it gives the first tensor that they spoil.
std::optional<std::string> fit_to_domains(const Model& model, Sample& made_up, double timeout, Names& notes);

}  // namespace whydiff
