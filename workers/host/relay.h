#pragma once

namespace whydiff::worker {

/// The `main` of a runtime's worker. It calls `work`, or with the relay's flag serves as protocol/relay.h describes.
int work_or_relay(int argc, char** argv, void (*work)());

}  // namespace whydiff::worker
