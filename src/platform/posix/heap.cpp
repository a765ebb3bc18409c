#include "platform/heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <climits>
#include <cstdint>
#include <cstdlib>

namespace whydiff {

void keep_freed_memory() {
  constexpr int kLargestFromHeap = 32 << 20;
  constexpr int kUsualPadding = 128 << 10;
  /// Of address space, which costs nothing until it is touched.
  constexpr int kReserved = 1 << 30;
  /// A small job stays small below this.
  constexpr std::intptr_t kInSmallPages = 16 << 20;
  mallopt(M_MMAP_THRESHOLD, kLargestFromHeap);
  mallopt(M_TRIM_THRESHOLD, INT_MAX);

  char* const before = static_cast<char*>(sbrk(0));
  mallopt(M_TOP_PAD, kReserved);
  // The heap grows only for a block that does not fit.
  void* volatile block = std::malloc(kLargestFromHeap / 2);
  std::free(block);
  mallopt(M_TOP_PAD, kUsualPadding);
  const std::intptr_t grown = static_cast<char*>(sbrk(0)) - before;
  if (grown > kInSmallPages) madvise(before + kInSmallPages, grown - kInSmallPages, MADV_HUGEPAGE);
}

}  // namespace whydiff
