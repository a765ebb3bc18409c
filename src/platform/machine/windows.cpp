#include <windows.h>

#include <algorithm>
#include <bit>
#include <new>

#include "platform/machine/machine.h"

namespace whydiff {

int available_processors() {
  DWORD_PTR allowed = 0;
  DWORD_PTR present = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present);
  // The mask is empty for a process that spans several groups of 64.
  return allowed != 0 ? std::popcount(allowed) : std::max<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1);
}

std::int64_t process_id() { return GetCurrentProcessId(); }

std::byte* reserve_pages(std::size_t bytes) {
  void* start = VirtualAlloc(nullptr, bytes, MEM_RESERVE, PAGE_READWRITE);
  if (start == nullptr) throw std::bad_alloc();
  return static_cast<std::byte*>(start);
}

void commit_pages(std::byte* start, std::size_t bytes) {
  if (VirtualAlloc(start, bytes, MEM_COMMIT, PAGE_READWRITE) == nullptr) throw std::bad_alloc();
}

void offer_pages(std::byte* start, std::size_t bytes) { VirtualAlloc(start, bytes, MEM_RESET, PAGE_READWRITE); }

void release_pages(std::byte* start, std::size_t /*bytes*/) { VirtualFree(start, 0, MEM_RELEASE); }

}  // namespace whydiff
