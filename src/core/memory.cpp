#include "core/memory.h"

#include <algorithm>
#include <cstdint>
#include <list>
#include <map>
#include <mutex>

#include "platform/machine/machine.h"

namespace whydiff {
namespace {

#ifdef __SANITIZE_ADDRESS__
/// The sanitizer must see every block come and go.
constexpr std::size_t kLeastReused = SIZE_MAX;
#else
/// The C library reuses smaller ones by itself.
constexpr std::size_t kLeastReused = std::size_t{1} << 16;
#endif
constexpr std::size_t kGrain = 4096;
/// Of address space. Only what was once in use is in memory.
constexpr std::size_t kRegionBytes = std::size_t{512} << 20;

/// Pages that are handed out from the lowest address up, so that few are ever touched.
class Region {
 public:
  explicit Region(std::size_t bytes) : start_(reserve_pages(bytes)), bytes_(bytes) { gaps_[start_] = bytes; }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() { release_pages(start_, bytes_); }

  /// Null if no gap is that large.
  std::byte* take(std::size_t bytes) {
    const auto gap = std::ranges::find_if(gaps_, [&](const auto& each) { return each.second >= bytes; });
    if (gap == gaps_.end()) return nullptr;
    const auto [start, length] = *gap;
    if (const std::size_t end = start + bytes - start_; end > used_) {
      commit_pages(start_ + used_, end - used_);
      used_ = end;
    }
    gaps_.erase(gap);
    if (length > bytes) gaps_[start + bytes] = length - bytes;
    return start;
  }

  void give(std::byte* start, std::size_t bytes) {
    if (const auto next = gaps_.extract(start + bytes)) bytes += next.mapped();
    const auto after = gaps_.lower_bound(start);
    if (after != gaps_.begin() && std::prev(after)->first + std::prev(after)->second == start) {
      std::prev(after)->second += bytes;
    } else {
      gaps_[start] = bytes;
    }
  }

  void offer_to_system() const { offer_pages(start_, used_); }

  bool is_unused() const { return !gaps_.empty() && gaps_.begin()->second == bytes_; }

 private:
  std::byte* start_;
  std::size_t bytes_;
  /// How far it was ever handed out.
  std::size_t used_ = 0;
  std::map<std::byte*, std::size_t> gaps_;
};

class Heap {
 public:
  std::shared_ptr<std::byte> take(std::size_t bytes) {
    std::unique_lock lock(mutex_);
    std::byte* start = nullptr;
    auto region = regions_.begin();
    while (region != regions_.end() && (start = region->take(bytes)) == nullptr) ++region;
    if (start == nullptr) {
      region = regions_.emplace(regions_.end(), std::max(bytes, kRegionBytes));
      start = region->take(bytes);
    }
    lock.unlock();
    return {start, [this, region, bytes](std::byte* block) { give(region, block, bytes); }};
  }

 private:
  void give(std::list<Region>::iterator region, std::byte* start, std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    region->give(start, bytes);
    if (!region->is_unused()) return;
    if (regions_.size() == 1) {
      region->offer_to_system();
    } else {
      regions_.erase(region);
    }
  }

  std::mutex mutex_;
  std::list<Region> regions_;
};

}  // namespace

std::shared_ptr<std::byte> allocate(std::size_t bytes) {
  if (bytes < kLeastReused) return {new std::byte[bytes], std::default_delete<std::byte[]>()};
  // Tensors may outlive every static object.
  static Heap& heap = *new Heap;
  return heap.take((bytes + kGrain - 1) / kGrain * kGrain);
}

}  // namespace whydiff
