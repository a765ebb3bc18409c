#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "findings/closeup.h"
#include "render/html/figures.h"
#include "render/html/markup.h"

namespace whydiff::html {
namespace {

constexpr int kBoxWidth = 250;
constexpr int kBoxHeight = 58;
constexpr int kColumnStep = kBoxWidth + 24;
constexpr int kRowStep = kBoxHeight + 24;
constexpr std::size_t kLongestLabel = 36;

constexpr double kMapWidth = 432;
constexpr double kMapHeight = 240;
constexpr int kMapMargin = 44;
/// Errors this many powers of ten below the largest are left blank.
constexpr double kDecadesShown = 3;

/// Keeps the end, where the names of one model differ.
std::string shortened(const std::string& name) {
  if (name.size() <= kLongestLabel) return name;
  std::size_t start = name.size() - kLongestLabel + 1;
  while (start < name.size() && (name[start] & 0xc0) == 0x80) ++start;
  return "…" + name.substr(start);
}

std::string node_box(const NearbyNode& node, const Report& report, int x, int y) {
  const auto row = std::ranges::find(report.tensors, node.tensor, &TensorRow::name);
  const bool is_known = row != report.tensors.end() && row->metrics;
  const std::string error = !is_known                                 ? ""
                            : row->metrics->non_finite_mismatches > 0 ? "NaN or Inf"
                            : row->metrics->unequal_count == 0        ? "equal"
                                                               : fmt::format("error {:.2g}", row->metrics->relative_l2);
  return fmt::format(
      R"svg(<g class="{}" transform="translate({},{})"><title>{}</title><rect width="{}" height="{}" rx="8"/>)svg"
      R"(<text x="12" y="24" class="op">{}</text><text x="{}" y="24" text-anchor="end">{}</text>)"
      R"(<text x="12" y="44" class="name">{}</text></g>)"
      "\n",
      node.is_blamed                        ? "blamed"
      : is_known && !row->meets_requirement ? "spoiled"
                                            : "sound",
      x, y, escaped(node.name), kBoxWidth, kBoxHeight, escaped(node.op_type), kBoxWidth - 12, error,
      escaped(shortened(node.name)));
}

std::string range_text(const HeatMap::Axis& axis, std::int64_t cell) {
  const auto first_of = [&](std::int64_t which) { return (which * axis.extent + axis.cells - 1) / axis.cells; };
  const std::int64_t last = first_of(cell + 1) - 1;
  return first_of(cell) == last ? std::to_string(last) : fmt::format("{}-{}", first_of(cell), last);
}

std::string map_drawing(const HeatMap& map, double largest) {
  const double width = kMapWidth / static_cast<double>(map.across.cells);
  const double height = (map.down.number < 0 ? kMapHeight / 5 : kMapHeight) / static_cast<double>(map.down.cells);
  const double bottom = height * static_cast<double>(map.down.cells);
  std::string svg =
      fmt::format(R"(<svg class="map" viewBox="{} -4 {} {}"><rect class="ground" width="{}" height="{}"/>)",
                  -kMapMargin, kMapWidth + kMapMargin + 4, bottom + 30, kMapWidth, bottom);
  for (std::int64_t position = 0; position < std::ssize(map.cells); ++position) {
    const HeatMap::Cell& cell = map.cells[position];
    const bool is_finite = !cell.has_nan && !cell.has_inf;
    const double strength = is_finite ? 1 + std::log10(cell.largest_error / largest) / kDecadesShown : 1;
    if (!(strength > 0)) continue;
    const std::int64_t row = position / map.across.cells;
    const std::int64_t column = position % map.across.cells;
    svg += fmt::format(
        R"(<rect class="{}" x="{:.5g}" y="{:.5g}" width="{:.4g}" height="{:.4g}" opacity="{:.2f}"><title>[{}, {}]: {}</title></rect>)",
        cell.has_nan   ? "nan"
        : cell.has_inf ? "inf"
                       : "error",
        column * width, row * height, width, height, strength * strength, range_text(map.down, row),
        range_text(map.across, column),
        cell.has_nan   ? "NaN"
        : cell.has_inf ? "Inf"
                       : fmt::format("{:.3g}", cell.largest_error));
  }
  const auto label = [&](double x, double y, std::string_view anchor, const std::string& text) {
    svg += fmt::format(R"(<text x="{}" y="{}" text-anchor="{}">{}</text>)", x, y, anchor, text);
  };
  if (map.across.number >= 0) {
    label(0, bottom + 16, "start", "0");
    label(kMapWidth / 2, bottom + 16, "middle", fmt::format("axis {}", map.across.number));
    label(kMapWidth, bottom + 16, "end", std::to_string(map.across.extent - 1));
  }
  if (map.down.number >= 0) {
    label(-6, 10, "end", "0");
    label(-6, bottom / 2 + 4, "end", fmt::format("axis {}", map.down.number));
    label(-6, bottom, "end", std::to_string(map.down.extent - 1));
  }
  return svg + "</svg>\n";
}

}  // namespace

std::string graph_figure(const Report& report) {
  if (!report.closeup || report.closeup->nodes.empty()) return "";
  const std::vector<NearbyNode>& nodes = report.closeup->nodes;
  // Each node lies just below its sources, and then moves down to just above its first reader.
  std::vector<int> depths(nodes.size());
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const std::size_t source : nodes[i].sources) depths[i] = std::max(depths[i], depths[source] + 1);
  }
  std::vector<std::optional<int>> lowest(nodes.size());
  for (std::size_t i = nodes.size(); i-- > 0;) {
    depths[i] = lowest[i].value_or(depths[i]);
    for (const std::size_t source : nodes[i].sources)
      lowest[source] = std::min(lowest[source].value_or(depths[i]), depths[i] - 1);
  }
  std::vector<int> widths(*std::ranges::max_element(depths) + 1);
  std::vector<int> lefts;
  lefts.reserve(depths.size());
  for (const int depth : depths) lefts.push_back(widths[depth]++ * kColumnStep);
  const int columns = *std::ranges::max_element(widths);
  for (std::size_t i = 0; i < nodes.size(); ++i) lefts[i] += (columns - widths[depths[i]]) * kColumnStep / 2;

  std::string lines;
  std::string boxes;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const int top = depths[i] * kRowStep;
    for (const std::size_t source : nodes[i].sources) {
      // An edge that skips rows goes round the boxes between.
      const bool skips = depths[i] - depths[source] > 1;
      const int x0 = lefts[source] + (skips ? kBoxWidth : kBoxWidth / 2);
      const int y0 = depths[source] * kRowStep + (skips ? kBoxHeight / 2 : kBoxHeight);
      const int x1 = lefts[i] + (skips ? kBoxWidth : kBoxWidth / 2);
      const int y1 = top + (skips ? kBoxHeight / 2 : 0);
      const int side = columns * kColumnStep + kMapMargin;
      lines += fmt::format(R"(<path d="M{},{} C{},{} {},{} {},{}"/>)", x0, y0, skips ? side : x0, skips ? y0 : y1,
                           skips ? side : x1, skips ? y1 : y0, x1, y1);
    }
    boxes += node_box(nodes[i], report, lefts[i], top);
  }
  const int width = columns * kColumnStep + 2 * kMapMargin;
  return section("The graph around the fault",
                 "Data flows down. Red nodes are blamed, and amber ones miss the requirement. Errors are relative L2.",
                 fmt::format(R"(<svg class="graph" width="{0}" viewBox="{1} -2 {0} {2}">{3}{4}</svg>)", width,
                             -kMapMargin - 12, std::ssize(widths) * kRowStep - 20, lines, boxes));
}

std::string heat_map_figure(const Report& report) {
  if (!report.closeup || report.closeup->maps.empty()) return "";
  const Closeup& closeup = *report.closeup;
  const double largest = std::ranges::max(closeup.maps[0].cells, {}, &HeatMap::Cell::largest_error).largest_error;
  std::string drawings;
  for (const HeatMap& map : closeup.maps) drawings += map_drawing(map, largest);
  const std::string scale = largest == 0 ? ""
                                         : fmt::format(R"(<span>{:.2g} <i class="ramp"></i> {:.2g}</span>)",
                                                       largest * std::pow(10, -kDecadesShown), largest);
  const bool is_pass = report.verdict() == Verdict::pass;
  return section(
      is_pass ? "Where the remaining error lies" : "Where it differs",
      fmt::format("The largest absolute error in \"{}\" ({}), over the axes that are not shown.{}", closeup.tensor,
                  shape_text(closeup.shape),
                  is_pass ? " The colours are relative to the largest error, however small." : ""),
      fmt::format(
          R"(<div class="maps">{}</div><div class="legend">{}<span><i class="nan"></i> NaN</span><span><i class="inf"></i> Inf</span></div>)",
          drawings, scale));
}

}  // namespace whydiff::html
