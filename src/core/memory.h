#pragma once

#include <cstddef>
#include <memory>

namespace whydiff {

/// Room for a tensor's elements. Large blocks are reused, since fresh pages cost more than most operators do.
std::shared_ptr<std::byte> allocate(std::size_t bytes);

}  // namespace whydiff
