#pragma once

#include <string>

#include "onnxruntime/api.h"

namespace whydiff::worker {

/// Asks a session to remember which provider took each node, if the release can.
void record_assignment(const Ort& ort, OrtSessionOptions* options);

/// That record, as `protocol::add_node` lists nodes. Unlike the log, it has those that were later compiled or fused
/// into one.
std::string assignment_of(const Ort& ort, const OrtSession* session);

}  // namespace whydiff::worker
