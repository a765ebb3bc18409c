#pragma once

#include "host/host.h"
#include "opencl/api.h"

/// One function for each verb. src/runtime/opencl_worker.cpp writes the requests and reads the replies.
namespace whydiff::worker::opencl {

/// The settings KEY0, KEY1 and so on: a range's extent along each axis.
std::vector<std::size_t> sizes_in(const Message& request, const std::string& key);

/// Replies also with the names of the entry points that some loader would miss.
Message load_driver(State& state, const Message& request);
Message load_loader(State& state, const Message& request);
Message list_platforms(State& state, const Message& request);
Message list_devices(State& state, const Message& request);
Message create_context(State& state, const Message& request);
Message build_program(State& state, const Message& request);
Message run_kernel(State& state, const Message& request);

}  // namespace whydiff::worker::opencl
