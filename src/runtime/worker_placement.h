#pragma once

#include "runtime/identity.h"
#include "runtime/spec.h"

namespace whydiff {

/// The type that the SPEC tells its runtime to compute in, if it names one.
std::optional<DType> asked_precision_of(const Spec& spec);

/// Takes the device, the precision and the placement from a worker's reply, which worker::Runtime::placement
/// describes. `model_nodes` is how many the worker was given, or 0 if that is unknown.
void read_placement(std::map<std::string, std::string> facts, std::int64_t model_nodes, Identity& identity);

}  // namespace whydiff
