#pragma once

#include "host/staged_model.h"

namespace whydiff::worker {

/// Answers `stream`, as ledger.h describes. The reply's `refusal` is the message of a call that the runtime refused.
Message run_stream(Runtime& runtime, const std::vector<StagedModel>& models);

}  // namespace whydiff::worker
