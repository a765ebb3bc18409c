#include <gtest/gtest.h>

#include <random>

#include "core/error.h"
#include "protocol/protocol.h"
#include "runtime/remote/pieces.h"
#include "runtime/remote/via.h"

namespace whydiff {
namespace {

std::string noise(std::size_t bytes, std::mt19937& random) {
  std::string text(bytes, '\0');
  for (char& byte : text) byte = static_cast<char>(random());
  return text;
}

TEST(Pieces, RebuildEachFileAndStoreSharedBytesOnce) {
  std::mt19937 random(1);
  const std::string weights = noise(3 << 20, random);
  const std::string zeros(1 << 20, '\0');
  PieceIndex index;
  std::string store;
  for (const std::string& file :
       {weights, "graph" + weights, weights.substr(777'777) + noise(10, random) + weights, zeros, std::string()}) {
    std::string rebuilt;
    index.add(
        file, [&](std::string_view bytes) { store += bytes; },
        [&](std::int64_t offset, std::int64_t count) { rebuilt += store.substr(offset, count); });
    EXPECT_TRUE(rebuilt == file);
  }
  EXPECT_LT(store.size(), weights.size() * 1.06);
}

TEST(Protocol, ADamagedMessageIsGarbageOrAnotherMessage) {
  const protocol::Message message{"done", {{"key", "value"}}, {}, {"a", ""}, {{"y", 1, {2, -3}, 64, 24}}, "bytes"};
  const std::string whole = protocol::encode(message).substr(sizeof(std::uint64_t));
  EXPECT_EQ(protocol::decode(whole).tensors.at(0).shape, message.tensors[0].shape);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    EXPECT_THROW(protocol::decode(whole.substr(0, at)), protocol::Garbage);
    std::string damaged = whole;
    damaged[at] = '\xff';
    try {
      EXPECT_EQ(protocol::encode(protocol::decode(damaged)).size(), whole.size() + sizeof(std::uint64_t));
    } catch (const protocol::Garbage&) {
      // A count that the bytes do not bear out.
    }
  }
}

TEST(Via, IsSplitWithoutAShell) {
  EXPECT_EQ(words_of_via(R"( ssh -i "C:\my keys\id" -o'A B' $HOME; '' )", ""),
            (Names{"ssh", "-i", R"(C:\my keys\id)", "-oA B", "$HOME;", ""}));
  EXPECT_THROW(words_of_via("ssh 'board", ""), Error);
  EXPECT_THROW(words_of_via(" ", ""), Error);
}

TEST(Via, HidesOnlyAPassword) {
  EXPECT_EQ(shown_via("ssh -p 22 board"), "ssh -p 22 board");
  EXPECT_EQ(shown_via("ssh -oPort=22 passenger@board"), "ssh -oPort=22 passenger@board");
  EXPECT_EQ(shown_via("./SshPass.exe -P x -vp 'a b' ssh board"), "./SshPass.exe ***");
  EXPECT_EQ(shown_via("env SSHPASS=a sshpass -e ssh board"), "env SSHPASS ***");
  EXPECT_EQ(shown_via("plink -pw a board"), "plink ***");
}

}  // namespace
}  // namespace whydiff
