#include "findings/reproducer_results.h"

#include <fmt/core.h>

#include "render/json_values.h"
#include "render/sections.h"

namespace whydiff {

void add_json(const Reproducer& reproducer, Json& document) {
  Json& object = document["reproducer"] = {{"path", reproducer.path},
                                           {"nodes", reproducer.nodes},
                                           {"bytes", reproducer.bytes},
                                           {"reproduced", reproducer.reproduced},
                                           {"script_fails", reproducer.script_fails}};
  if (reproducer.survives_random_values) object["survives_random_values"] = *reproducer.survives_random_values;
  object["original_tensors"] = reproducer.original_tensors;
  object["original_settings"] = reproducer.original_settings;
  object["remarks"] = reproducer.remarks;
}

void add_text(const Reproducer& reproducer, const TextStyle& /*style*/, Page& page) {
  page.end_line()
      .add(fmt::format("Reproducer: {} ({}, {} kB)", reproducer.path, counted(reproducer.nodes.size(), "node"),
                       with_commas((reproducer.bytes + 999) / 1000)),
           Tone::strong)
      .end_line();
  for (const std::string& remark : reproducer.remarks) page.paragraph(remark, 2);
}

}  // namespace whydiff
