#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <new>

#include "platform/machine/machine.h"

namespace whydiff {

int available_processors() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

std::int64_t process_id() { return getpid(); }

std::byte* reserve_pages(std::size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  madvise(start, bytes, MADV_HUGEPAGE);
  return static_cast<std::byte*>(start);
}

void commit_pages(std::byte* /*start*/, std::size_t /*bytes*/) {}

void offer_pages(std::byte* start, std::size_t bytes) { madvise(start, bytes, MADV_FREE); }

void release_pages(std::byte* start, std::size_t bytes) { munmap(start, bytes); }

}  // namespace whydiff
