#pragma once

#include <array>

namespace whydiff {

/// The sixteen values of the type nf4 (Dettmers et al., 2023).
inline constexpr std::array kNormalFloats{
    -1.0F,      -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F, -0.091050036F, 0.0F,
    0.0795803F, 0.1609302F,  0.2461123F,   0.33791524F, 0.44070983F,  0.562617F,    0.72295684F,   1.0F};

}  // namespace whydiff
