#pragma once

#include <cstdint>
#include <string>

#include "protocol/protocol.h"

/// What whydiff says to a relay: a worker program on another machine that was started with `kRelayFlag`. It starts
/// the real workers there and holds their files, so it can tell how one ended, which a broken link cannot.
///
/// It first prints its greeting. Then it reads messages, each with the number of a `worker`. These get a reply at once:
///
///   start   Settings: `runtime`, `device`, `text`, `heap`. Config: the SPEC's options. Replies with what it found.
///   ask     The bytes are a request, with its `timeout` and what it is `doing`. Replies as `poll` does.
///   poll    Replies `pending`, or `done` with the worker's reply as bytes, or `failure` with its `cause`, `summary`
///           and the log as names.
///   read    Replies with `count` bytes of the tensor file, from `offset`.
///   stop    Kills the worker.
///   folder  Replies with the `path` below which files are made.
///
/// Each reply has the size of the tensor file, as `tensor_bytes`. These get none, and an error waits for the next:
///
///   write   Puts the bytes into the tensor file, at `offset`.
///   clear   Empties the tensor file.
///   store   Adds the bytes to the store, which all workers share.
///   make    Starts a file of that `name`; without one, the worker's edited model.
///   copy    Adds `count` bytes of the store, from `offset`, to that file.
///   remove  Removes the file of that `name`.
///   close   Forgets the worker.
namespace whydiff::protocol {

constexpr const char* kRelayFlag = "--relay";
/// The greeting is this, the release, and `kGreetingEnd`. A login shell may print anything before it.
constexpr std::string_view kGreetingStart = "\x01whydiff relay ";
/// A terminal would change the line's end.
constexpr std::string_view kGreetingEnd = "\x02\n";
/// The most bytes of a file in one message. The link is then never busy for long.
constexpr std::int64_t kMostRelayedBytes = 1 << 20;

inline std::string release() { return std::string(WHYDIFF_VERSION) + ", protocol " + kVersion; }

}  // namespace whydiff::protocol
