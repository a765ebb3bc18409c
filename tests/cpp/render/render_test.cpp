#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "render/json.h"
#include "render/page.h"
#include "render/text.h"

namespace whydiff {
namespace {

TEST(Printable, EscapesControlsAndKeepsOtherText) {
  EXPECT_EQ(printable("a\033[2J\n"), "a\\x1b[2J\\x0a");
  EXPECT_EQ(printable("\xc2\x9b|\x9b"), "\\xc2\\x9b|\\x9b");
  EXPECT_EQ(printable("lib\xea.so \xe5\xb1"), "lib\\xea.so \\xe5\\xb1");
  EXPECT_EQ(printable("größe 层 😀"), "größe 层 😀");
}

TEST(Page, BreaksAtSpacesAndKeepsALongNameWhole) {
  const std::string name(200, 'n');
  Page page(false);
  page.paragraph("see " + name + " now", 2);
  EXPECT_EQ(page.text(), "  see\n    " + name + "\n    now\n");
}

TEST(Report, WithNoFindingIsNoPass) { EXPECT_EQ(Report().verdict(), Verdict::inconclusive); }

TEST(Report, ManyFindingsStillFitOneScreen) {
  Report report;
  Finding finding{Cause::wrong_operator, {"node"}};
  finding.examples = {{{0}, 1, NAN}};
  report.findings.assign(500, finding);
  const std::string text = render_text(report, {});
  EXPECT_LE(std::count(text.begin(), text.end(), '\n'), 30);
  EXPECT_NE(text.find("all 500 findings"), std::string::npos);
}

TEST(Json, WritesNonFiniteNumbersAsStringsAndSurvivesBadUtf8) {
  Report report;
  report.findings.push_back({Cause::overflow, {"\xff"}});
  report.findings[0].examples = {{{0}, NAN, -HUGE_VAL}};
  const std::string json = render_json(report);
  for (const char* part : {R"("expected": "nan")", R"("got": "-inf")", R"("\ufffd")"}) {
    EXPECT_NE(json.find(part), std::string::npos) << part;
  }
}

}  // namespace
}  // namespace whydiff
