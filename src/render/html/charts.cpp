#include <fmt/core.h>

#include <algorithm>

#include "findings/closeup.h"
#include "findings/facts/twin.h"
#include "findings/generation_results.h"
#include "findings/kernel_results.h"
#include "findings/requantization.h"
#include "findings/soak_results.h"
#include "render/html/figures.h"
#include "render/html/markup.h"
#include "render/json_values.h"
#include "render/wording/wording.h"

namespace whydiff::html {
namespace {

/// More than a chart has pixels across.
constexpr std::size_t kMostPoints = 2000;
/// With this, 20,000 rows stay small whatever their names.
constexpr std::size_t kLongestName = 160;
/// An item that decays to zero would otherwise stretch the axis over forty powers of ten.
constexpr double kLeastSeparation = 1e-17;
/// A nearly exact operator would otherwise squeeze all that matters into the top of the chart.
constexpr double kLeastScore = 0.01;
/// Identical sides would otherwise have nothing to draw.
constexpr double kLeastKl = 1e-12;
/// A quantizer that costs nothing would otherwise have no place on the chart.
constexpr double kLeastPercent = 1e-4;
constexpr std::size_t kMostLayersDrawn = 8;
constexpr std::int64_t kTimelineBars = 200;
constexpr const char* kKlCaption =
    "Each step is one token, and both sides are fed the reference's text. The KL divergence is how far apart their "
    "probabilities for the next token are.";

/// An element that report.js fills in. No `<` is left in its data, which could otherwise end the script element.
std::string widget(std::string_view kind, const Json& data) {
  std::string text;
  for (const char letter : data.dump(-1, ' ', false, Json::error_handler_t::replace)) {
    text += letter == '<' ? "\\u003c" : std::string(1, letter);
  }
  return fmt::format("<div class=\"{}\"><script type=\"application/json\">{}</script></div>\n", kind, text);
}

Json short_number(double value) {
  return std::isfinite(value) ? Json(std::stod(fmt::format("{:.6g}", std::abs(value) < 1e-300 ? 0 : value)))
                              : number(value);
}

std::string short_name(const std::string& name) {
  return printable(name.size() <= kLongestName ? name : "…" + name.substr(name.size() - kLongestName));
}

/// The fields of report.js's Series, Rule and Figure.
Json series(const std::string& label, std::string_view style, std::string_view colour, Json points) {
  return {{"label", label}, {"style", style}, {"colour", colour}, {"points", std::move(points)}};
}

Json rule(std::string_view axis, double at, const std::string& label) {
  return {{"axis", axis}, {"at", at}, {"label", label}};
}

std::string chart(std::string_view x, std::string_view y, std::string_view logarithmic, const std::vector<Json>& all,
                  const std::vector<Json>& rules = {}, double floor = 0) {
  return widget(
      "chart", {{"x", x}, {"y", y}, {"logarithmic", logarithmic}, {"series", all}, {"rules", rules}, {"floor", floor}});
}

/// The rows' values by position. Of neighbours that would share a pixel, the largest stands for all.
template <typename ValueOf>
Json points_of(const std::vector<TensorRow>& rows, const ValueOf& value_of) {
  Json points = Json::array();
  const std::size_t step = rows.size() / kMostPoints + 1;
  for (std::size_t first = 0; first < rows.size(); first += step) {
    std::size_t worst = first;
    for (std::size_t i = first; i < std::min(first + step, rows.size()); ++i)
      worst = value_of(rows[i]) > value_of(rows[worst]) ? i : worst;
    if (const double value = value_of(rows[worst]); value > 0) {
      points.push_back({{"x", worst},
                        {"y", short_number(value)},
                        {"name", fmt::format("#{} {}", rows[worst].index, short_name(rows[worst].name))}});
    }
  }
  return points;
}

/// A twin that has it shows as a finding.
bool concerns_f16(const Report& report) {
  const auto is_of_range = [](const Finding& finding) {
    return finding.cause == Cause::overflow || finding.cause == Cause::underflow;
  };
  if (std::ranges::any_of(report.findings, is_of_range)) return true;
  return report.findings.front().cause != Cause::quantization &&
         (report.target_model.empty() || report.target.precision == DType::f16);
}

Json share_point(std::size_t rank, double fraction, const std::string& name) {
  return {{"x", rank + 1}, {"y", short_number(100 * fraction)}, {"name", short_name(name)}};
}

std::string share_chart(const std::string& caption, const std::vector<Json>& all) {
  return section("Each layer's share of the error", caption,
                 chart("layer, from the costliest", "share of the error, %", "y", all, {}, kLeastPercent));
}

}  // namespace

std::string error_charts(const Report& report) {
  const std::vector<TensorRow>& rows = report.tensors;
  if (rows.size() < 2) return "";
  const auto errors = [&](bool meeting) {
    return points_of(rows, [&](const TensorRow& row) {
      if (!row.metrics || row.meets_requirement != meeting) return 0.0;
      return row.metrics->non_finite_mismatches > 0 || std::isnan(row.metrics->relative_l2) ? HUGE_VAL
                                                                                            : row.metrics->relative_l2;
    });
  };
  const auto scores = [&](bool wrong) {
    return points_of(rows, [&](const TensorRow& row) {
      const auto is_here = [&](const Finding& finding) {
        return finding.tensor == row.name && verdict_of(finding.cause) == Verdict::fail;
      };
      return row.score && std::ranges::any_of(report.findings, is_here) == wrong ? *row.score : 0.0;
    });
  };
  std::vector<Json> rules{rule("x", 0, ""), rule("x", static_cast<double>(rows.size() - 1), "")};
  const Finding& root = report.findings.front();
  if (const auto row = std::ranges::find(rows, root.tensor, &TensorRow::name);
      row != rows.end() && report.verdict() == Verdict::fail)
    rules.push_back(rule("x", static_cast<double>(row - rows.begin()), std::string(name_of(root.cause))));
  const Json sound = errors(true);
  const Json spoiled = errors(false);
  if (sound.empty() && spoiled.empty()) return "";
  std::string body = chart("tensor, in execution order", "relative L2 error", "y",
                           {series("meets the requirement", "dots", "sound", sound),
                            series("misses the requirement", "dots", "spoiled", spoiled)},
                           rules);
  std::string caption = "Each tensor's total error, including what it inherits. Equal tensors are left out.";
  if (report.healthy_operators && !(scores(false).empty() && scores(true).empty()) &&
      root.cause != Cause::quantization) {
    rules.push_back(rule("y", 1, "what rounding can explain"));
    body +=
        chart("tensor, in execution order", "own error ÷ rounding limit", "y",
              {series("not blamed", "dots", "sound", scores(false)), series("blamed", "dots", "blamed", scores(true))},
              rules, kLeastScore);
    caption += " The second chart shows each operator's own error, as a multiple of what rounding can explain.";
  }
  return section("Error along the network", caption, body);
}

std::string magnitude_chart(const Report& report) {
  if (!report.closeup || report.closeup->maps.empty() || !concerns_f16(report)) return "";
  const auto bars = [](const Magnitudes& magnitudes) {
    Json points = Json::array();
    for (int bin = 0; bin < std::ssize(magnitudes.counts); ++bin) {
      const double low = std::ldexp(1, bin + Magnitudes::kLeastExponent);
      if (magnitudes.counts[bin] == 0) continue;
      for (const auto& [x, y] : {std::pair(low, std::int64_t{0}),
                                 {low, magnitudes.counts[bin]},
                                 {2 * low, magnitudes.counts[bin]},
                                 {2 * low, 0}})
        points.push_back({{"x", x}, {"y", y}});
    }
    return points;
  };
  const FloatFormat& f16 = format_of(DType::f16);
  return section(
      "The values against f16's range",
      fmt::format("The sizes of the values in \"{}\", without zeros, NaN and Inf. The bars at 2⁻⁴⁸ and 2⁴⁷ take all "
                  "beyond them.",
                  report.closeup->tensor),
      chart("|value|", "values", "xy",
            {series("reference", "area", "sound", bars(report.closeup->reference)),
             series("target", "area", "spoiled", bars(report.closeup->target))},
            {rule("x", f16.smallest_subnormal, "zero below"), rule("x", f16.smallest_normal, "loses digits below"),
             rule("x", f16.largest, "overflows above")},
            0.5));
}

std::string quantization_charts(const Report& report) {
  for (const Finding& finding : report.findings) {
    const auto* cost = find_fact<TwinFact, twin_facts::QuantizationCost>(finding.facts);
    if (cost == nullptr || cost->ranking.empty()) continue;
    Json points = Json::array();
    for (const Share& share : std::span(cost->ranking).first(std::min(cost->ranking.size(), kMostPoints)))
      points.push_back(
          share_point(points.size(), share.fraction, share.nodes.empty() ? share.tensor : share.nodes.back()));
    return share_chart("Of the squared error, the costliest first.", {series("layer", "dots", "spoiled", points)});
  }
  if (!report.fix || !report.fix->quantized) return "";
  const Requantization& repair = *report.fix->quantized;
  std::array<Json, 2> shares{Json::array(), Json::array()};
  for (std::size_t rank = 0; rank < std::min(repair.ranking.size(), kMostPoints); ++rank) {
    const QuantizerRow& row = repair.ranking[rank];
    shares.at(row.remedies.empty() ? 0 : 1).push_back(share_point(rank, row.fraction, row.tensor));
  }
  std::array<Json, 3> variants{Json::array(), Json::array(), Json::array()};
  for (const TriedVariant& variant : repair.tried) {
    variants.at(variant.is_chosen ? 2
                : variant.passes  ? 1
                                  : 0)
        .push_back({{"x", short_number(100 * variant.cost)}, {"y", short_number(variant.level)}});
  }
  const std::string against_cost =
      repair.tried.size() < 2
          ? ""
          : section(
                "Error against cost",
                "Each dot is a repair that was tried, on its worst input. The cheapest one under the limit is written. "
                "Cost is the growth in arithmetic, where 16 bits count twice and float four times, plus four times the "
                "growth in file size.",
                chart("extra cost, %", repair.after.mean_kl ? "largest KL divergence" : "relative L2 error", "y",
                      {series("misses the requirement", "dots", "spoiled", variants[0]),
                       series("meets it", "dots", "sound", variants[1]),
                       series(report.fix->path.empty() ? "best attempt" : "written", "dots",
                              report.fix->path.empty() ? "blamed" : "good", variants[2])},
                      repair.limit > 0 ? std::vector{rule("y", repair.limit, "limit")} : std::vector<Json>{}));
  return against_cost + share_chart("Of the quantized model's squared error, the costliest quantizer first.",
                                    {series("left as it was", "dots", "sound", shares[0]),
                                     series("changed", "dots", "spoiled", shares[1])});
}

std::string separation_chart(const Report& report) {
  if (!report.kernel || report.kernel->curves.empty()) return "";
  std::vector<Json> all;
  for (const SeparationCurve& curve : report.kernel->curves) {
    Json points = Json::array();
    for (std::size_t i = 0; i < curve.steps.size(); ++i) {
      if (!(curve.separations[i] < kLeastSeparation))
        points.push_back({{"x", curve.steps[i]}, {"y", short_number(curve.separations[i])}});
    }
    all.push_back(
        series(fmt::format("{}item {}", curve.tensor.empty() ? "" : short_name(curve.tensor) + " ", curve.item), "line",
               "", points));
  }
  return section(
      "The difference over time",
      "Each line is one item, a row of the state: the largest difference between the two runs, relative to the item's "
      "size. Chaos starts at rounding size and rises in a straight line here.",
      chart("step", "relative difference", "y", all, {rule("y", report.kernel->parting_separation, "apart")}));
}

std::string request_charts(const Report& report) {
  if (!report.soak || report.soak->iterations == 0) return "";
  const SoakResults& soak = *report.soak;
  const std::int64_t last = std::max(soak.iterations, soak.wrong_requests.empty() ? 0 : soak.wrong_requests.back());
  const std::int64_t width = (last + kTimelineBars - 1) / kTimelineBars;
  std::vector<std::int64_t> wrong((last + width - 1) / width);
  for (const std::int64_t request : soak.wrong_requests) ++wrong[(request - 1) / width];
  std::array<Json, 2> bars{Json::array(), Json::array()};
  for (std::int64_t bar = 0; bar < std::ssize(wrong); ++bar) {
    const std::int64_t count = std::min(width, last - bar * width);
    bars[0].push_back({{"x", bar * width + 1}, {"y", wrong[bar]}});
    bars[1].push_back({{"x", bar * width + 1}, {"y", count - wrong[bar]}});
  }
  std::vector<Json> rules;
  if (const Finding& root = report.findings.front(); root.request)
    rules.push_back(rule("x", static_cast<double>(*root.request), std::string(name_of(root.cause))));
  std::string body =
      chart("request number", "requests per bar", "",
            {series("wrong", "bars", "blamed", bars[0]), series("right", "bars", "sound", bars[1])}, rules);
  Json memory = Json::array();
  for (const SoakResults::Reading& reading : soak.memory)
    memory.push_back({{"x", reading.requests}, {"y", short_number(static_cast<double>(reading.bytes) / 1e6)}});
  if (memory.size() > 1)
    body += chart("request number", "MB", "", {series("the runtime's memory", "line", "sound", memory)},
                  {rule("y", 0, "")});
  return section(
      "Timeline of requests",
      fmt::format("Each bar is {}. Inputs repeat, so a stale output is right now and then.", counted(width, "request")),
      body);
}

std::string generation_charts(const Report& report) {
  if (!report.generation || report.generation->steps.empty()) return "";
  const GenerationResults& generation = *report.generation;
  const std::vector<StepResult>& steps = generation.steps;
  // Of neighbours that would share a pixel, the largest stands for all.
  const auto over_steps = [&](const auto& value_of) {
    Json points = Json::array();
    const std::size_t stride = steps.size() / kMostPoints + 1;
    for (std::size_t first = 0; first < steps.size(); first += stride) {
      const auto worst =
          std::ranges::max_element(&steps[first], steps.data() + std::min(first + stride, steps.size()), {}, value_of);
      if (value_of(*worst) >= 0) points.push_back({{"x", worst - steps.data()}, {"y", short_number(value_of(*worst))}});
    }
    return points;
  };
  const auto kl_where = [&](bool agree) {
    return over_steps(
        [=](const StepResult& step) { return (step.reference_token == step.target_token) == agree ? step.kl : -1; });
  };
  std::vector<Json> rules;
  if (const Finding& root = report.findings.front(); root.step)
    rules.push_back(rule("x", static_cast<double>(*root.step), std::string(name_of(root.cause))));
  std::vector<Json> with_limit = rules;
  if (generation.max_kl > 0) with_limit.push_back(rule("y", generation.max_kl, "limit"));
  std::string body = chart("step", "KL divergence", "y",
                           {series("same top token", "dots", "sound", kl_where(true)),
                            series("different top token", "dots", "blamed", kl_where(false))},
                           with_limit, kLeastKl);
  const std::vector<float>& shown =
      steps[std::min<std::size_t>(generation.shown_step.value_or(0), steps.size() - 1)].layer_errors;
  if (shown.empty()) return section("The difference at each token", kKlCaption, body);

  std::vector<Json> lines;
  const std::size_t count = std::min(shown.size(), kMostLayersDrawn);
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t layer = i * (shown.size() - 1) / std::max<std::size_t>(count - 1, 1);
    lines.push_back(series(fmt::format("layer {}", layer), "line", "", over_steps([=](const StepResult& step) {
                             return layer < step.layer_errors.size() ? double{step.layer_errors[layer]} : -1;
                           })));
  }
  body += chart("step", "relative L2 error", "y", lines, rules, kLeastKl);
  Json layers = Json::array();
  for (const float error : shown) layers.push_back({{"x", layers.size()}, {"y", short_number(error)}});
  body +=
      chart("layer", "relative L2 error", "y",
            {series(fmt::format("step {}", generation.shown_step.value_or(0)), "dots", "sound", layers)}, {}, kLeastKl);
  return section("The difference at each token and layer",
                 std::string(kKlCaption) +
                     " A layer's error is that of its new keys and values in "
                     "an ONNX model, and of its result in llama.cpp.",
                 body);
}

std::string tensor_table(const Report& report) {
  Json rows = Json::array();
  for (const TensorRow& row : report.tensors) {
    const auto metric = [&](double Metrics::*member) {
      // They are of the finite values alone, which may well be equal.
      return row.metrics && row.metrics->non_finite_mismatches == 0 ? short_number((*row.metrics).*member) : Json();
    };
    rows.push_back({row.meets_requirement, row.index, short_name(row.name), short_name(row.op_type),
                    row.metrics || row.problem.empty() ? shape_text(row.shape) : short_name(sentence_of(row.problem)),
                    metric(&Metrics::cosine), metric(&Metrics::relative_l2), metric(&Metrics::max_abs),
                    row.metrics ? Json(row.metrics->non_finite_mismatches) : Json(),
                    row.score ? short_number(*row.score) : Json()});
  }
  const Names columns{
      "#", "tensor", "operator", "shape", "cosine", "relative L2", "max abs", "NaN/Inf", "own error ÷ rounding"};
  return rows.empty() ? "" : section("Tensors", "", widget("tensors", {{"columns", columns}, {"rows", rows}}));
}

}  // namespace whydiff::html
