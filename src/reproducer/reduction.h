#pragma once

#include "findings/reproducer_results.h"
#include "reproducer/rig.h"

namespace whydiff {

/// The fewest nodes that show the fault, leaving out `avoided` ones, which have faults of their own.
std::optional<Sighting> isolate(Rig& rig, const NameSet& avoided);

/// Halves long axes for as long as the fault shows.
Sighting with_smaller_tensors(Rig& rig, Sighting sighting);

/// Replaces as many of the weights and inputs by random values as the fault allows, and says which it did not.
Sighting with_random_values(Rig& rig, const Sighting& sighting, Reproducer& account);

/// Lists all of the specimen's values as the user's own.
void list_original_values(const Model& model, const Specimen& specimen, Reproducer& account);

}  // namespace whydiff
