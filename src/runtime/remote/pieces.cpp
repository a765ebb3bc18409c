#include "runtime/remote/pieces.h"

#include <array>
#include <random>

#include "protocol/relay.h"

namespace whydiff {
namespace {

/// Each edit sends about one piece again.
constexpr std::size_t kShortestPiece = 1 << 11;
constexpr std::size_t kLongestPiece = 1 << 16;
/// A cut comes every 8 kB, on average.
constexpr int kCutBits = 13;

/// A rolling hash, which depends only on the last 64 bytes.
std::size_t first_piece(std::string_view content) {
  static const auto kWeights = [] {
    std::array<std::uint64_t, 256> weights{};
    std::mt19937_64 random(1);
    for (std::uint64_t& weight : weights) weight = random();
    return weights;
  }();
  const std::size_t most = std::min(content.size(), kLongestPiece);
  std::uint64_t hash = 0;
  for (std::size_t at = kShortestPiece - 64; at < most; ++at) {
    hash = (hash << 1) + kWeights[static_cast<unsigned char>(content[at])];
    if (at >= kShortestPiece && hash >> (64 - kCutBits) == 0) return at;
  }
  return most;
}

}  // namespace

void PieceIndex::add(std::string_view content, const std::function<void(std::string_view)>& store,
                     const std::function<void(std::int64_t, std::int64_t)>& copy) {
  std::string fresh;
  std::int64_t start = 0;
  std::int64_t count = 0;
  const auto flush = [&] {
    if (!fresh.empty()) store(fresh);
    if (count > 0) copy(start, count);
    fresh.clear();
    count = 0;
  };
  while (!content.empty()) {
    const std::string_view piece = content.substr(0, first_piece(content));
    content.remove_prefix(piece.size());
    const std::hash<std::string_view> hash;
    const std::tuple key(piece.size(), hash(piece.substr(0, piece.size() / 2)), hash(piece.substr(piece.size() / 2)));
    const auto known = offsets_.find(key);
    const std::int64_t offset = known == offsets_.end() ? stored_ : known->second;
    if (offset != start + count || count + std::ssize(piece) > protocol::kMostRelayedBytes) {
      flush();
      start = offset;
    }
    count += std::ssize(piece);
    if (known != offsets_.end()) continue;
    fresh += piece;
    offsets_[key] = stored_;
    stored_ += std::ssize(piece);
  }
  flush();
}

}  // namespace whydiff
