
#include "onset/table_advisor.h"
#include "shared_flags.h"

namespace whydiff {
namespace {

constexpr const char* kAdviseExamples = R"(Examples:
  whydiff advise result_20240101120000.csv
  whydiff advise result.csv --input-nodes 'input_ids;attention_mask' -o advice/)";

class AdviseCommand final : public Command {
 public:
  AdviseCommand() : Command("advise", "Diagnose the result table of Ascend's msaccucmp") {}

  void declare(const Syntax& syntax, Settings& settings) override {
    Options& options = settings.options;
    syntax.add("RESULT", "", "The CSV file from msaccucmp, or from --csv", &table_).required();
    syntax.add("--input-nodes", "'A;B'", "The operators that are the model's inputs", &options.input_nodes)
        .split_at(';');
    syntax.add("--output-nodes", "'A;B'", "The operators that are its outputs (the last one)", &options.output_nodes)
        .split_at(';');
    syntax.add("-o,--output", "DIR", "Write what Ascend's advisor would say to DIR/advisor_summary.txt", &folder_);
    add_requirement_flags(syntax, settings);
    add_report_flags(syntax, settings);
    syntax.footer(kAdviseExamples);
  }

  Names inputs() const override { return {table_}; }

  std::vector<ReportFile> reports() const override { return {advisor_summary_in("-o", folder_)}; }

  CommandResult execute(const Settings& settings) override { return advise_on_table(table_, settings.options); }

 private:
  std::string table_;
  std::string folder_;
};

}  // namespace

std::unique_ptr<Command> advise_command() { return std::make_unique<AdviseCommand>(); }

}  // namespace whydiff
