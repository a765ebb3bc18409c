#pragma once

#include <string>

#include "findings/report.h"

/// The report's pictures, as markup. Each is empty if the report lacks what it shows.
namespace whydiff::html {

// Drawn here.
std::string graph_figure(const Report& report);
std::string heat_map_figure(const Report& report);

// Drawn by report.js, from the data that these embed.
std::string error_charts(const Report& report);
std::string magnitude_chart(const Report& report);
std::string quantization_charts(const Report& report);
std::string separation_chart(const Report& report);
std::string request_charts(const Report& report);
std::string generation_charts(const Report& report);
std::string tensor_table(const Report& report);

}  // namespace whydiff::html
