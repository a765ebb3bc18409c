// Operators that know a token's place: rotary positions, and Mamba's convolution and scan.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "exact/layout.h"
#include "exact/operators/ggml/families.h"
#include "exact/scalar.h"

namespace whydiff::exact::ggml {
namespace {

constexpr Index kPairsSideBySide = 0;
constexpr Index kPairsInHalves = 2;

/// The angle by which each pair turns for one position. YaRN leaves quick pairs as they are, and slows the slow ones.
std::vector<double> frequencies(const Call& call, Index turned) {
  const double base = call.float_attribute("freq_base", 1);
  const double slowing = call.float_attribute("freq_scale", 1);
  const double yarn = call.float_attribute("ext_factor", 0);
  const auto pair_with = [&](const std::string& turns) {
    const double period = static_cast<double>(call.int_attribute("n_ctx_orig")) / call.float_attribute(turns, 1);
    return static_cast<double>(turned) * std::log(period / (2 * std::numbers::pi)) / (2 * std::log(base));
  };
  const double low = std::max(std::floor(pair_with("beta_fast")), 0.0);
  const double high = std::min(std::ceil(pair_with("beta_slow")), static_cast<double>(turned - 1));
  require(!call.has(2) || call.tensor(2).size() >= turned / 2, "each pair needs a factor");
  std::vector<double> each(turned / 2);
  for (Index pair = 0; pair < turned / 2; ++pair) {
    const auto place = static_cast<double>(pair);
    const double kept = yarn == 0 ? 0 : yarn * (1 - clamped((place - low) / std::max(high - low, 0.001), 0, 1));
    each[pair] = std::pow(base, -2 * place / static_cast<double>(turned)) * (slowing * (1 - kept) + kept) /
                 (call.has(2) ? call.tensor(2).at(pair) : 1);
  }
  return each;
}

Outputs rope(const Call& call) {
  const Index mode = call.int_attribute("mode");
  if (mode != kPairsSideBySide && mode != kPairsInHalves)
    throw Unsupported(fmt::format("ROPE with mode={} is not implemented", mode));
  const Shape& shape = call.shape_of_rank(0, 4);
  const Index turned = call.int_attribute("n_dims");
  require(turned > 0 && turned <= shape[3] && turned % 2 == 0, "n_dims must be even, and fit a head");
  call.require_shape(1, {1, 1, 1, shape[1]});
  const Integers positions = call.integers(1);
  const std::vector<double> each = frequencies(call, turned);
  const bool has_yarn = call.float_attribute("ext_factor", 0) != 0;
  const double gain = call.float_attribute("attn_factor", 1) *
                      (has_yarn ? 1 - 0.1 * std::log(call.float_attribute("freq_scale", 1)) : 1);
  const auto [spacing, apart] =
      mode == kPairsInHalves ? std::pair<Index, Index>(1, turned / 2) : std::pair<Index, Index>(2, 1);
  Reals y = Reals::copy_of(call.float_input(0).tensor);
  for (Index token = 0; token < shape[0] * shape[1]; ++token) {
    for (Index pair = 0; pair < turned / 2; ++pair) {
      const double angle = static_cast<double>(positions[token % shape[1]]) * each[pair];
      const double cosine = gain * std::cos(angle);
      const double sine = gain * std::sin(angle);
      for (Index head = 0; head < shape[2]; ++head) {
        double* first = &y[(token * shape[2] + head) * shape[3] + pair * spacing];
        std::tie(first[0], first[apart]) =
            std::pair(first[0] * cosine - first[apart] * sine, first[0] * sine + first[apart] * cosine);
      }
    }
  }
  return y.as(call.type(0));
}

/// An angle is rounded at the size of the position, and so errs as a sum of that many terms squared would.
double angle_as_terms(const terms::Use& use) {
  constexpr double kRoundingsOfAngle = 4;
  if (use.inputs.size() < 2 || use.inputs[1].data() == nullptr) return 0;
  double furthest = 1;
  for (const Index position : Integers(use.inputs[1])) furthest = std::max(furthest, static_cast<double>(position));
  return std::pow(kRoundingsOfAngle * furthest, 2);
}

Outputs ssm_conv(const Call& call) {
  const Shape& shape = call.shape_of_rank(0, 4);
  const Index taps = call.shape_of_rank(1, 4)[3];
  const Index channels = shape[2];
  const Index tokens = shape[3] - taps + 1;
  require(tokens > 0, "the filter is longer than the input");
  const Reals x = call.reals(0);
  const Reals filters = call.reals(1, {1, 1, channels, taps});
  Reals y = Reals::uninitialized({shape[0], shape[1], tokens, channels});
  for (Index i = 0; i < y.size(); ++i) {
    const std::span<const double> line = x.row(i / channels / tokens * channels + i % channels, shape[3]);
    y[i] = dot_product(line.subspan(i / channels % tokens, taps), filters.row(i % channels, taps), call.sums());
  }
  return y.as(DType::f32);
}

double filter_length(const terms::Use& use) {
  return use.inputs.size() > 1 && !use.inputs[1].shape().empty() ? static_cast<double>(use.inputs[1].shape().back())
                                                                 : 0;
}

/// The results of all tokens, and after them each sequence's last state. Builds from before Mamba-2 have no list of
/// states, and a head of one channel for each.
Outputs ssm_scan(const Call& call) {
  const Shape& given = call.shape_of_rank(1, 4);
  const bool has_heads = call.has(6);
  const Shape shape = has_heads ? given : Shape{given[1], given[2], given[3], 1};
  const Index tokens = shape[1];
  const Index heads = shape[2];
  const Index channels = heads * shape[3];
  const Index size = call.shape_of_rank(0, 4)[3];
  const Index groups = has_heads ? call.shape_of_rank(4, 4)[2] : 1;
  const Index rates = call.shape_of_rank(3, 4)[3];
  const Reals former = call.reals(0);
  const Reals x = call.reals(1);
  const Reals steps = call.reals(2, {1, shape[0], tokens, heads});
  const Reals decays = call.reals(3, {1, 1, heads, rates});
  const Reals writes = call.reals(4);
  const Reals reads = call.reals(5, writes.shape());
  const Shape picks = has_heads ? call.list(6) : first_numbers(shape[0]);
  require(x.size() > 0 && size > 0 && groups > 0 && heads % groups == 0 && (rates == 1 || rates == size) &&
              writes.size() == shape[0] * tokens * groups * size && std::ssize(picks) == shape[0],
          "the inputs do not fit each other");
  Reals y = Reals::uninitialized({1, 1, 1, x.size() + shape[0] * channels * size});
  in_ranges(shape[0] * channels, tokens * size, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) {
      const Index head = i % channels / shape[3];
      const Index pick = from_front(picks[i / channels], former.size() / (channels * size), "state");
      const std::span<double> state(&y[x.size() + i * size], size);
      std::ranges::copy(former.row(pick * channels + i % channels, size), state.begin());
      for (Index token = i / channels * tokens; token < (i / channels + 1) * tokens; ++token) {
        const double step = softplus(steps[token * heads + head]);
        const Index group = token * groups + head / (heads / groups);
        const Index place = token * channels + i % channels;
        for (Index k = 0; k < size; ++k)
          state[k] =
              state[k] * std::exp(step * decays[head * rates + k % rates]) + writes[group * size + k] * x[place] * step;
        y[place] = dot_product(state, reads.row(group, size), call.sums());
      }
    }
  });
  return y.as(DType::f32);
}

constexpr Operator kSequenceOperators[] = {
    {"ROPE",
     rope,
     {.kind = Kind::reduction, .properties = kApproximated | kCancels | kRoundsCoordinates, .terms = angle_as_terms},
     3,
     "n_dims mode n_ctx_orig freq_base:real freq_scale:real ext_factor attn_factor beta_fast beta_slow"},
    {"SSM_CONV", ssm_conv, {.kind = Kind::reduction, .properties = kCancels, .terms = filter_length}, 2},
    {"SSM_SCAN",
     ssm_scan,
     {.kind = Kind::reduction, .properties = kAbsoluteError | kCancels, .terms = terms::last_axis},
     7},
};

}  // namespace

Family sequence_operators() { return kSequenceOperators; }

}  // namespace whydiff::exact::ggml
