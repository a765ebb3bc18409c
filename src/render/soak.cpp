#include "render/soak.h"

#include <fmt/core.h>

#include <algorithm>

#include "render/json_values.h"
#include "render/sections.h"
#include "render/wording/soak.h"

namespace whydiff {
namespace {

Json model_json(const SoakResults::Model& model) {
  return {{"path", model.path},
          {"samples", model.samples},
          {"alike_samples", model.alike_samples},
          {"replaced_baselines", model.replaced_baselines},
          {"inaccurate_baseline", model.has_inaccurate_baseline}};
}

Json reading_json(const SoakResults::Reading& reading) {
  return {{"requests", reading.requests}, {"bytes", reading.bytes}};
}

Json stream_json(const SoakResults::Stream& stream) {
  return {{"requests", stream.handling.requests},
          {"policy", stream.handling.policy()},
          {"iterations", stream.iterations},
          {"wrong", stream.wrong},
          {"seconds", number(stream.seconds)}};
}

Json retry_json(const SoakResults::Retry& retry) {
  Json object{{"requests", retry.handling.requests},
              {"policy", retry.handling.policy()},
              {"streams", retry.streams},
              {"iterations", retry.iterations},
              {"cured", retry.cured}};
  if (retry.cause) object["cause"] = name_of(*retry.cause);
  if (retry.request) object["request"] = *retry.request;
  return object;
}

std::string flags_of(const SoakResults::Handling& handling) {
  return fmt::format("--requests {} --policy {}", handling.requests, handling.policy());
}

std::string outcome_of(const SoakResults::Retry& retry) {
  if (!retry.cause) {
    return fmt::format("no fault in {} with {} in all{}", counted(retry.streams, "stream"),
                       counted(retry.iterations, "request"), retry.is_clean ? "" : ", too few to tell");
  }
  return std::string(name_of(*retry.cause)) +
         (retry.request ? " from request " + with_commas(*retry.request) : " while loading");
}

/// What the rows' flags mean.
std::string handling_legend(const SoakResults& soak) {
  const auto is_fresh = [](const auto& trial) { return trial.handling.fresh; };
  const bool has_fresh = std::ranges::any_of(soak.streams, is_fresh) || std::ranges::any_of(soak.retries, is_fresh);
  return fmt::format("--requests is the number of request objects. --policy reuse creates them once{}.",
                     has_fresh ? ", and fresh for each input" : "");
}

/// Three digits, and never an exponent.
std::string rounded(double value) {
  if (value >= 1000) return with_commas(std::llround(value));
  return fmt::format("{:.{}f}", value, value >= 100 ? 0 : value >= 10 ? 1 : value >= 1 ? 2 : 3);
}

void add_row(std::string_view label, const std::string& text, Page& page) {
  page.add(fmt::format("{:12}", label), Tone::faint).add(text).end_line();
}

}  // namespace

std::string soak_headline(const Report& report) {
  const std::string& target = report.target.label;
  if (!report.soak) return fmt::format("{} could not be tested: a runtime failed to load or run the model", target);
  const std::string requests = counted(report.soak->all_iterations(), "request");
  if (report.verdict() == Verdict::pass) return fmt::format("{} stayed right through {}", target, requests);
  if (report.verdict() == Verdict::inconclusive)
    return fmt::format("{} ran {}, which could not be fully checked", target, requests);
  const Finding& root = report.findings[0];
  if (root.cause == Cause::leak)
    return fmt::format("{} keeps growing: a leak, or a cache that is not yet full", target);
  return fmt::format("{} goes wrong{}", target,
                     root.request ? fmt::format(" at the {} request", soak_facts::ordinal(*root.request)) : "");
}

void add_json(const SoakResults& soak, Json& document) {
  Json& object = document["soak"];
  object["requests"] = soak.handling.requests;
  object["policy"] = soak.handling.policy();
  object["asynchronous"] = soak.asynchronous;
  object["batch"] = soak.batch;
  object["models"] = list_of(soak.models, model_json);
  object["iterations"] = soak.iterations;
  object["wrong_requests"] = soak.wrong_requests;
  object["seconds"] = number(soak.seconds);
  if (soak.iterations > 0) {
    object["throughput_fps"] = number(soak.throughput());
    object["latency_ms"] = {{"median", number(soak.latency.median_ms)},
                            {"p99", number(soak.latency.p99_ms)},
                            {"max", number(soak.latency.max_ms)}};
  }
  object["memory"] = list_of(soak.memory, reading_json);
  if (soak.longer_iterations) object["longer_iterations"] = *soak.longer_iterations;
  object["retries"] = list_of(soak.retries, retry_json);
  if (soak.control.streams > 0) {
    object["control"] = {{"streams", soak.control.streams},
                         {"recurrences", soak.control.recurrences},
                         {"iterations", soak.control.iterations}};
  }
  object["streams"] = list_of(soak.streams, stream_json);
}

void add_text(const SoakResults& soak, const TextStyle& style, Page& page) {
  page.end_line();
  if (!soak.streams.empty()) page.paragraph(handling_legend(soak), 0, Tone::faint);
  for (const SoakResults::Stream& stream : soak.streams) {
    add_row("Stream",
            fmt::format("{}, {}{}: {} in {} s, {} wrong", flags_of(stream.handling),
                        soak.asynchronous ? "asynchronous" : "synchronous",
                        soak.batch > 1 ? fmt::format(", batch {}", soak.batch) : "",
                        counted(stream.iterations, "request"), rounded(stream.seconds), with_commas(stream.wrong)),
            page);
  }
  for (const SoakResults::Retry& retry : soak.retries)
    add_row("Changed to", flags_of(retry.handling) + ": " + outcome_of(retry), page);
  if (soak.control.streams > 0) {
    add_row("Unchanged",
            fmt::format("{}: the fault came back in {} of {}", flags_of(soak.handling), soak.control.recurrences,
                        counted(soak.control.streams, "stream")),
            page);
  }
  if (soak.iterations == 0) return;
  add_row("Throughput",
          rounded(soak.throughput()) + " inferences/s" +
              (soak.streams.size() > 1 ? fmt::format(", with --policy {}", soak.handling.policy()) : ""),
          page);
  add_row("Latency",
          fmt::format("median {} ms, p99 {} ms, maximum {} ms", rounded(soak.latency.median_ms),
                      rounded(soak.latency.p99_ms), rounded(soak.latency.max_ms)),
          page);
  if (!soak.memory.empty()) {
    const auto megabytes = [&](std::size_t position) { return rounded(soak.memory[position].bytes / 1e6); };
    add_row("Memory",
            fmt::format("{} MB half way, {} MB at the end", megabytes(soak.memory.size() / 2),
                        megabytes(soak.memory.size() - 1)),
            page);
  }
  if (!style.verbose) return;
  for (const SoakResults::Model& model : soak.models) {
    add_row("Model", fmt::format("{}: {}", model.path, counted(model.samples, "distinct input")), page);
  }
  Names wrong;
  for (const std::int64_t request : soak.wrong_requests) wrong.push_back(std::to_string(request));
  if (!wrong.empty()) add_row("Wrong at", listed(wrong, 16), page);
}

std::string render_throughput_report(const SoakResults& soak) {
  return fmt::format("Throughput : {:.3f} fps\nBatch Size : {}\nGraph number : {}\nNum Batches : {}\n",
                     soak.throughput(), soak.batch, soak.models.size(), soak.iterations);
}

}  // namespace whydiff
