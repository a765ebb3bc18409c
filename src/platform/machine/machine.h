#pragma once

#include <cstddef>
#include <cstdint>

// Pages and processors: the part of `platform` that `core` itself rests on.
namespace whydiff {

/// Those that this process may use.
int available_processors();
std::int64_t process_id();

/// Address space, in huge pages where the system gives them freely. Throws std::bad_alloc.
std::byte* reserve_pages(std::size_t bytes);
/// Must come before a part of that is touched. Throws std::bad_alloc.
void commit_pages(std::byte* start, std::size_t bytes);
/// Their content is not needed. The system takes them only if it is short of memory.
void offer_pages(std::byte* start, std::size_t bytes);
void release_pages(std::byte* start, std::size_t bytes);

/// A hint that the cache line is about to be used. `kNearness` runs from 0 to 3, the first-level cache.
template <bool kForWriting = false, int kNearness = 3>
inline void prefetch([[maybe_unused]] const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address, kForWriting ? 1 : 0, kNearness);
#endif
}

}  // namespace whydiff
