#include "trace/spill.h"

#include <gtest/gtest.h>

namespace whydiff {
namespace {

TEST(Spill, GivesBackWhatWentToItsFile) {
  Spill spill(0);
  const Tensor first = Tensor::from_integers(DType::u8, {3}, std::vector<std::int64_t>{1, 2, 3});
  const Tensor second = Tensor::from_doubles(DType::f64, {}, std::vector<double>{0.1});
  const Recording kept{{"a", spill.keep("a", first)}, {"b", spill.keep("b", second)}};
  EXPECT_TRUE(identical(load(kept, "a"), first));
  EXPECT_TRUE(identical(load(kept, "b"), second));
}

TEST(Spill, HasRoomAgainOnceAnEntryIsGone) {
  Spill spill(12);
  const Tensor tensor(DType::f64, {});
  const auto is_in_memory = [&](const TensorEntry& entry) { return entry.open()->load().data() == tensor.data(); };
  std::optional<TensorEntry> first = spill.keep("a", tensor);
  EXPECT_TRUE(is_in_memory(*first));
  EXPECT_FALSE(is_in_memory(spill.keep("b", tensor)));
  first.reset();
  EXPECT_TRUE(is_in_memory(spill.keep("c", tensor)));
}

}  // namespace
}  // namespace whydiff
