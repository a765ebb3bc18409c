#include "openvino/element_types.h"

#include <algorithm>
#include <array>
#include <vector>

namespace whydiff::worker {
namespace {

/// No release has as many types.
constexpr int kTypesToTry = 32;

/// The bits in an element of each numbered type, or 0 where a tensor cannot be made.
std::vector<std::size_t> measure_widths(const OpenVinoApi& api) {
  std::vector<std::size_t> widths(kTypesToTry);
  std::int64_t eight = 8;
  for (int type = 0; type < kTypesToTry; ++type) {
    void* tensor = nullptr;
    if (api.attempt("ov_tensor_create", type, OpenVinoApi::Shape{1, &eight}, &tensor) != 0) continue;
    const OpenVinoApi::Handle owner = api.own(tensor, "ov_tensor_free");
    api.attempt("ov_tensor_get_byte_size", tensor, &widths[type]);
  }
  return widths;
}

}  // namespace

std::map<int, int> probe_element_types(const OpenVinoApi& api) {
  const std::vector<std::size_t> widths = measure_widths(api);
  // Two runs have always stayed together: bool, bf16, f16, f32, f64, i4, i8, i16, i32, i64; and later u8 to u64.
  constexpr std::array<std::size_t, 10> kFirstWidths{8, 16, 16, 32, 64, 4, 8, 16, 32, 64};
  constexpr std::array<int, 10> kFirstTypes{9, 16, 10, 1, 11, 22, 3, 5, 6, 7};
  constexpr std::array<std::size_t, 4> kSecondWidths{8, 16, 32, 64};
  constexpr std::array<int, 4> kSecondTypes{2, 4, 12, 13};
  constexpr int kUnsignedFourBit = 21;

  const auto first = std::search(widths.begin(), widths.end(), kFirstWidths.begin(), kFirstWidths.end());
  const auto second = std::search(first == widths.end() ? first : first + kFirstWidths.size(), widths.end(),
                                  kSecondWidths.begin(), kSecondWidths.end());
  if (second == widths.end()) throw std::runtime_error("this OpenVINO numbers its element types in an unknown way");
  std::map<int, int> numbers;
  for (std::size_t i = 0; i < kFirstTypes.size(); ++i) numbers[kFirstTypes[i]] = first - widths.begin() + i;
  for (std::size_t i = 0; i < kSecondTypes.size(); ++i) numbers[kSecondTypes[i]] = second - widths.begin() + i;
  numbers[kUnsignedFourBit] = std::find(first + kFirstWidths.size(), second, 4) - widths.begin();
  return numbers;
}

}  // namespace whydiff::worker
