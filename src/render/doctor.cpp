#include "render/sections.h"

namespace whydiff {

void add_json(const DoctorResults&, nlohmann::ordered_json&) {}

void add_text(const DoctorResults&, const TextStyle&, Page&) {}

}  // namespace whydiff
