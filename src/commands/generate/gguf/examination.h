#pragma once

#include "commands/generate/gguf/decoder.h"
#include "commands/generate/transcript.h"

namespace whydiff::generation {

/// Records one side's step, and replays it. The side is the report's target, whichever it is.
Report examine_side(LlamaDecoder& decoder, WrongSide side, const Transcript& transcript, std::int64_t step,
                    const Options& options);

}  // namespace whydiff::generation
