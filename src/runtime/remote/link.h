#pragma once

#include <filesystem>
#include <mutex>
#include <set>

#include "runtime/remote/connection.h"
#include "runtime/remote/pieces.h"
#include "runtime/secrets.h"

namespace whydiff {

namespace protocol {
struct Message;
}  // namespace protocol

/// A relay on a device, which all the workers there share. Any thread may use it.
class Link {
 public:
  /// The one that is open for this SPEC's `via=`, or a new one.
  static std::shared_ptr<Link> to(const Spec& spec, double timeout);
  Link(const Spec& spec, double timeout);

  /// Each throws a LinkError if the link is lost. An `error` reply is one too, unless it `may_refuse`.
  protocol::Message call(const protocol::Message& request, bool may_refuse = false);
  void post(const protocol::Message& message);
  /// Ends the link, for something that no relay would say.
  [[noreturn]] void refuse_garbage();

  /// Sends only those bytes that the device has not had.
  void send_model(const std::string& worker, const File& model);
  /// Gives the file's name on the device, relative to the relay's folder. One that is there and unchanged is not sent.
  std::string send_file(const std::filesystem::path& folder, const std::string& name);
  void remove_file(const std::string& remote_name);
  /// The path on the device that stands for this folder.
  std::string place_of(const std::filesystem::path& folder);

 private:
  template <typename Action>
  auto guarded(const Action& action);
  void send(const protocol::Message& make, const File& file);
  std::string number_of(const std::filesystem::path& folder);

  Spec spec_;
  /// Those of every SPEC that uses it.
  std::set<Secrets> secrets_;
  double patience_;
  std::recursive_mutex mutex_;
  std::unique_ptr<Connection> connection_;
  /// Why it can no longer be used.
  std::string loss_;
  PieceIndex pieces_;
  std::string relay_folder_;
  std::map<std::filesystem::path, std::size_t> folders_;
  /// The size and the time of each file when it was sent.
  std::map<std::string, std::pair<std::int64_t, std::filesystem::file_time_type>> files_;
};

/// While one lives, a link stays open when its last worker is gone, so that a command logs in and sends weights once.
class KeptLinks {
 public:
  KeptLinks();
  KeptLinks(const KeptLinks&) = delete;
  KeptLinks& operator=(const KeptLinks&) = delete;
  ~KeptLinks();
};

}  // namespace whydiff
