#pragma once

#include <memory>
#include <string>
#include <variant>

#include "delivery/named_paths.h"
#include "delivery/report_files.h"
#include "findings/options.h"
#include "syntax.h"

namespace whydiff {

/// What several commands take.
struct Settings {
  Options options;
  std::string json;
  std::string html;
  std::string csv;
  bool verbose = false;
  int threads = 0;
};

using CommandResult = std::variant<Report, Listing>;

class Command {
 public:
  Command(std::string its_name, std::string its_summary) : name(std::move(its_name)), summary(std::move(its_summary)) {}
  virtual ~Command() = default;

  virtual void declare(const Syntax& syntax, Settings& settings) = 0;
  /// The paths that its arguments name for reading. The guard finds out what else is read.
  virtual Names inputs() const = 0;
  /// What `execute` writes.
  virtual std::vector<Output> outputs() const { return {}; }
  /// Those beside the ones that Settings names.
  virtual std::vector<ReportFile> reports() const { return {}; }
  /// Throws Error on bad input.
  virtual CommandResult execute(const Settings& settings) = 0;

  const std::string name;
  const std::string summary;
};

std::unique_ptr<Command> run_command();
std::unique_ptr<Command> generate_command();
std::unique_ptr<Command> compare_command();
std::unique_ptr<Command> dump_command();
std::unique_ptr<Command> inspect_command();
std::unique_ptr<Command> advise_command();
std::unique_ptr<Command> fix_command();
std::unique_ptr<Command> soak_command();
std::unique_ptr<Command> doctor_command();
std::unique_ptr<Command> kernel_command();

}  // namespace whydiff
