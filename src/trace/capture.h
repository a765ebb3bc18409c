#pragma once

#include <functional>

#include "core/recording.h"
#include "ir/edges.h"
#include "runtime/session.h"
#include "trace/spill.h"

namespace whydiff {

/// Whether any input has an axis of unknown extent. Runtimes then choose other kernels.
bool has_dynamic_inputs(const Model& model);

/// Splits the nodes into runs whose weights and activations take at most `memory` bytes, or else into single nodes.
std::vector<NodeList> windows_of(const Model& model, const std::function<std::int64_t(const std::string&)>& bytes_of,
                                 std::int64_t memory);

/// Loads part of a model: it starts from the `known` tensors for which `is_cut` holds, and from the model's inputs.
/// The runtime thus sees only that part's weights, and its own earlier results. Gives what to feed it.
TensorMap load_part(Session& session, const Model& model, const Names& wanted, const Recording& known,
                    const NameTest& is_cut);
/// Loads it and runs it once.
void run_part(Session& session, const Model& model, const Names& wanted, const Recording& known, const NameTest& is_cut,
              const TensorSink& sink);

/// Runs the model window by window with every activation exposed, apart from `left_out`, and adds them to `recording`,
/// which must hold the inputs. Gives the tensors that the runtime refused to expose.
Names capture(Session& session, const Model& model, const std::vector<NodeList>& windows, const NameSet& left_out,
              Spill& spill, Recording& recording);

}  // namespace whydiff
