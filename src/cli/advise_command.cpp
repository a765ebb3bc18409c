#include <filesystem>

#include "core/error.h"
#include "core/output.h"
#include "core/same_file.h"
#include "diagnose/table_advisor.h"
#include "render/ascend.h"
#include "shared_flags.h"

namespace whydiff {
namespace {

namespace fs = std::filesystem;

constexpr const char* kExamples = R"(Examples:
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
    syntax.add("--output-nodes", "'A;B'", "The operators that decide the verdict (the last)", &options.output_nodes)
        .split_at(';');
    syntax.add("-o,--output", "DIR", "Write what Ascend's advisor would say to DIR/advisor_summary.txt", &folder_);
    add_requirement_flags(syntax, settings);
    add_report_flags(syntax, settings);
    syntax.footer(kExamples);
  }

  Names inputs() const override { return {table_}; }

  Outcome execute(const Settings& settings) override {
    Report report = advise_on_table(table_, settings.options);
    if (!folder_.empty()) write_summary(*report.ascend);
    return report;
  }

 private:
  void write_summary(const AscendAdvice& advice) const {
    std::error_code error;
    fs::create_directories(folder_, error);
    if (error) throw Error("cannot make the folder {}: {}. Choose another with -o.", folder_, error.message());
    const fs::path summary = fs::path(folder_) / "advisor_summary.txt";
    if (is_one_of_files(summary, inputs())) throw Error("-o {} would replace the table. Choose another.", folder_);
    write_file(summary, render_advisor_summary(advice));
  }

  std::string table_;
  std::string folder_;
};

}  // namespace

std::unique_ptr<Command> advise_command() { return std::make_unique<AdviseCommand>(); }

}  // namespace whydiff
