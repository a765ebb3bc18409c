#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "platform/file.h"
#include "targets.h"

namespace whydiff::fuzz {
namespace {

constexpr int kDamagesOfEachSeed = 150;

/// Changes, cuts or repeats a few bytes.
std::string damaged(std::string input, std::mt19937& random) {
  const std::string telling = input + std::string("\xff\x80\x7f-9\0", 6);
  for (unsigned edits = 1 + random() % 3; edits > 0 && !input.empty(); --edits) {
    const std::size_t at = random() % input.size();
    switch (random() % 6) {
      case 0: input.resize(at); break;
      case 1: input.erase(at, random() % 8); break;
      case 2: input.insert(at, input.substr(at, random() % 16)); break;
      case 3: input[at] = telling[telling.size() - 1 - random() % 6]; break;
      default: input[at] = telling[random() % telling.size()];
    }
  }
  return input;
}

/// A seed named bad_* once showed a fault.
TEST(EveryTarget, ReadsItsSeedsAndSurvivesTheirDamage) {
  for (const Target& target : targets()) {
    int refused = 0;
    for (const auto& seed : std::filesystem::directory_iterator(std::filesystem::path(WHYDIFF_SEEDS) / target.name)) {
      SCOPED_TRACE(seed.path());
      const std::string input = File::open(seed.path()).read_all();
      EXPECT_TRUE(feed(target, input) || seed.path().filename().string().starts_with("bad_"));
      std::mt19937 random(input.size());
      for (int i = 0; i < kDamagesOfEachSeed; ++i) {
        const std::string changed = damaged(input, random);
        ASSERT_NO_THROW(refused += !feed(target, changed)) << testing::PrintToString(changed);
      }
    }
    EXPECT_GT(refused, 0) << target.name;
  }
}

}  // namespace
}  // namespace whydiff::fuzz
