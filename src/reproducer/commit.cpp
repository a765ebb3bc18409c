#include "reproducer/commit.h"

#include <utility>

#include "findings/facts/reproducer.h"
#include "findings/reproducer_results.h"
#include "platform/output.h"
#include "platform/storage.h"

namespace whydiff {

void commit_reproducer(Report& report, std::string (*render_page)(const Reproducer&)) {
  if (!report.reproducer) return;
  Reproducer reproducer = *std::exchange(report.reproducer, nullptr);
  const std::shared_ptr<StagedOutput> folder = std::exchange(reproducer.staged, nullptr);
  try {
    const std::string page = render_page(reproducer);
    folder->create_member("report.md").write(0, page.data(), page.size());
    folder->commit();
    reproducer.bytes += std::ssize(page);
    report.reproducer = std::make_shared<Reproducer>(std::move(reproducer));
  } catch (const WriteError& failure) {
    report.notes.emplace_back(ReproducerFact{reproducer_facts::Failed{failure.reason(), reproducer.path}});
  } catch (const std::runtime_error& failure) {
    report.notes.emplace_back(ReproducerFact{reproducer_facts::Failed{failure.what()}});
  }
}

}  // namespace whydiff
