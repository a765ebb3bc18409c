#include "runtime/remote/link.h"

#include <fmt/core.h>

#include <atomic>
#include <cstring>

#include "core/cancel.h"
#include "core/progress.h"
#include "platform/machine/machine.h"
#include "protocol/relay.h"
#include "runtime/locate.h"
#include "runtime/remote/dialling.h"
#include "runtime/remote/via.h"

namespace whydiff {
namespace fs = std::filesystem;
namespace {

/// A relay answers at once, whatever its worker does. But a short --timeout is meant for the runtime.
constexpr double kLeastPatience = 10;
/// A worker's reply names each tensor of a model, and holds no data.
constexpr std::uint64_t kLongestReply = std::uint64_t{1} << 28;

struct Registry {
  std::int64_t process = process_id();
  std::mutex mutex;
  std::map<Names, std::weak_ptr<Link>> open;
  int keepers = 0;
  std::vector<std::shared_ptr<Link>> kept;
};

/// A process that was forked must not talk over its parent's links.
Registry& registry() {
  static std::atomic<Registry*> instance = new Registry;
  if (instance.load()->process != process_id()) instance = new Registry;
  return *instance;
}

}  // namespace

KeptLinks::KeptLinks() {
  const std::lock_guard lock(registry().mutex);
  ++registry().keepers;
}

KeptLinks::~KeptLinks() {
  const std::lock_guard lock(registry().mutex);
  if (--registry().keepers == 0) registry().kept.clear();
}

std::shared_ptr<Link> Link::to(const Spec& spec, double timeout) {
  const std::lock_guard lock(registry().mutex);
  const std::string workers = spec.options.contains("workers") ? spec.options.at("workers") : "";
  std::weak_ptr<Link>& open = registry().open[{spec.options.at("via"), workers, worker_name(spec)}];
  if (std::shared_ptr<Link> link = open.lock()) {
    const std::lock_guard its_lock(link->mutex_);
    link->secrets_.insert(secrets_in(spec));
    if (link->loss_.empty()) return link;
  }
  auto link = std::make_shared<Link>(spec, timeout);
  open = link;
  if (registry().keepers > 0) registry().kept.push_back(link);
  return link;
}

Link::Link(const Spec& spec, double timeout)
    : spec_(spec),
      secrets_{secrets_in(spec)},
      patience_(std::max(timeout, kLeastPatience)),
      connection_(dial(spec, timeout)) {}

template <typename Action>
auto Link::guarded(const Action& action) {
  const std::lock_guard lock(mutex_);
  if (!loss_.empty()) throw LinkError(loss_);
  const auto lose = [&](const std::string& account) {
    loss_ = fmt::format(
        "the link to the device was lost, which says nothing about its runtime: {} Check the "
        "connection, and that the device has not restarted.",
        account);
  };
  try {
    return action();
  } catch (const Connection::Broken& broken) {
    Names printed = connection_->complaints();
    for (const Secrets& secrets : secrets_) {
      for (std::string& line : printed) line = without_secrets(line, secrets);
    }
    lose(account_of(spec_, broken, printed));
  } catch (const protocol::Garbage&) {
    refuse_garbage();
  } catch (const Cancelled&) {
    lose("it stalled in the middle of a message.");
    throw;
  }
  throw LinkError(loss_);
}

void Link::refuse_garbage() {
  const std::lock_guard lock(mutex_);
  loss_ = fmt::format("`{}` sent bytes that are no worker's. Check that nothing else on the device prints to it.",
                      shown_via(spec_.options.at("via")));
  throw LinkError(loss_);
}

void Link::post(const protocol::Message& message) {
  guarded([&] { connection_->send(protocol::encode(message), patience_); });
}

protocol::Message Link::call(const protocol::Message& request, bool may_refuse) {
  return guarded([&] {
    connection_->send(protocol::encode(request), patience_);
    std::uint64_t length = 0;
    std::memcpy(&length, connection_->receive(sizeof length, patience_).data(), sizeof length);
    if (length > kLongestReply) throw protocol::Garbage();
    protocol::Message reply = protocol::decode(connection_->receive(length, patience_));
    if (reply.verb != "lost" && (reply.verb != "error" || may_refuse)) return reply;
    loss_ = "on the device, " + reply.settings["message"];
    throw LinkError(loss_);
  });
}

void Link::send(const protocol::Message& make, const File& file) {
  const std::lock_guard lock(mutex_);
  const std::int64_t size = file.size();
  const std::shared_ptr<const std::byte> content = file.map(0, size);
  post(make);
  std::int64_t done = 0;
  pieces_.add(
      {reinterpret_cast<const char*>(content.get()), static_cast<std::size_t>(size)},
      [&](std::string_view bytes) {
        if (size > protocol::kMostRelayedBytes) report_progress("sending MiB to the device", done >> 20, size >> 20);
        post({.verb = "store", .bytes = std::string(bytes)});
      },
      [&](std::int64_t offset, std::int64_t count) {
        post({"copy", {{"offset", std::to_string(offset)}, {"count", std::to_string(count)}}});
        done += count;
        stop_if_cancelled();
      });
}

void Link::send_model(const std::string& worker, const File& model) { send({"make", {{"worker", worker}}}, model); }

std::string Link::number_of(const fs::path& folder) {
  return std::to_string(folders_.try_emplace(folder, folders_.size()).first->second);
}

std::string Link::send_file(const fs::path& folder, const std::string& name) {
  const std::lock_guard lock(mutex_);
  std::string remote_name = number_of(folder) + "/" + fs::path(name).lexically_normal().generic_string();
  const File file = File::open((folder / name).string());
  const std::pair state(file.size(), fs::last_write_time(folder / name));
  if (files_.contains(remote_name) && files_.at(remote_name) == state) return remote_name;
  files_.erase(remote_name);
  send({"make", {{"name", remote_name}}}, file);
  files_[remote_name] = state;
  return remote_name;
}

void Link::remove_file(const std::string& remote_name) {
  const std::lock_guard lock(mutex_);
  files_.erase(remote_name);
  post({"remove", {{"name", remote_name}}});
}

std::string Link::place_of(const fs::path& folder) {
  const std::lock_guard lock(mutex_);
  if (relay_folder_.empty()) relay_folder_ = call({"folder"}).settings["path"];
  return relay_folder_ + "/" + number_of(folder);
}

}  // namespace whydiff
