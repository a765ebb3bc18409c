#pragma once

#include <utility>

// Fresh pages cost more than most of a diagnosis: the kernel must clear each, and in a virtual machine the host must
// find it first. So a process keeps the memory that it frees, and asks for huge pages.

namespace whydiff {

/// For this process, which must be whydiff's own program.
void keep_freed_memory();

/// The environment variable that does the same for a worker. Other C libraries than glibc ignore it.
constexpr std::pair<const char*, const char*> kKeepFreedMemory{
    "GLIBC_TUNABLES",
    "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=4000000000:"
    "glibc.malloc.top_pad=16777216"};

}  // namespace whydiff
