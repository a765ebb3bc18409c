#pragma once

#include <nlohmann/json_fwd.hpp>

#include "findings/report.h"
#include "render/page.h"
#include "render/text.h"

/// The parts of a report that only some commands have. `add_json` sets top-level keys; `add_text` writes below the
/// findings, and starts with an empty line.
namespace whydiff {

struct Requantization;

void add_json(const Reproducer& reproducer, nlohmann::ordered_json& document);
void add_text(const Reproducer& reproducer, const TextStyle& style, Page& page);

void add_json(const FixResults& fix, nlohmann::ordered_json& document);
void add_text(const FixResults& fix, const TextStyle& style, Page& page);

/// This one adds to the object `fix`.
void add_json(const Requantization& repair, nlohmann::ordered_json& fix);
void add_text(const Requantization& repair, bool is_written, const TextStyle& style, Page& page);

std::string table_headline(const Report& report);
void add_json(const AscendAdvice& ascend, nlohmann::ordered_json& document);
void add_text(const AscendAdvice& ascend, const TextStyle& style, Page& page);

std::string soak_headline(const Report& report);
void add_json(const SoakResults& soak, nlohmann::ordered_json& document);
void add_text(const SoakResults& soak, const TextStyle& style, Page& page);

std::string doctor_headline(const DoctorResults& doctor);
Names doctor_coverage(const DoctorResults& doctor);
void add_json(const DoctorResults& doctor, nlohmann::ordered_json& document);
void add_text(const DoctorResults& doctor, const TextStyle& style, Page& page);

std::string kernel_headline(const Report& report);
std::string trajectories_headline(const Report& report);
void add_json(const KernelResults& kernel, nlohmann::ordered_json& document);
void add_text(const KernelResults& kernel, const TextStyle& style, Page& page);

std::string generation_headline(const Report& report);
Names generation_remarks(const Report& report);
void add_json(const GenerationResults& generation, nlohmann::ordered_json& document);
void add_text(const GenerationResults& generation, const TextStyle& style, Page& page);

/// What follows the verdict, for a command that does not compare the tensors of two sides. Otherwise empty.
std::string command_headline(const Report& report);
/// The paragraphs without which that headline would mislead.
Names headline_remarks(const Report& report);
/// Whether the findings are only footnotes to the sections, as on a healthy machine.
bool findings_come_last(const Report& report);

template <typename Visit>
void for_each_section(const Report& report, const Visit& visit) {
  if (report.generation) visit(*report.generation);
  if (report.reproducer) visit(*report.reproducer);
  if (report.fix) visit(*report.fix);
  if (report.ascend) visit(*report.ascend);
  if (report.soak) visit(*report.soak);
  if (report.doctor) visit(*report.doctor);
  if (report.kernel) visit(*report.kernel);
}

}  // namespace whydiff
