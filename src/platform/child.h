#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "platform/file.h"
#include "platform/system.h"

// Starting a process, and its own end of the channel to it.
namespace whydiff {

enum class Wiring : std::uint8_t {
  /// The channel is apart from the standard streams, and the terminal's Ctrl-C does not reach the process.
  worker,
  /// The channel is its standard input and output. It may use the terminal, to ask for a password.
  link,
};

struct Launch {
  std::string program;
  Names arguments = {};
  Environment environment = {};
  /// It gets these from `handed_file`.
  std::vector<const File*> files = {};
  Wiring wiring = Wiring::worker;
  /// What this very program does when it is started so. A copy of this process calls it if the system cannot start
  /// the file, as under an emulator.
  void (*own_main)() = nullptr;
};

struct Ending {
  int status = 0;
  /// "SIGSEGV (Segmentation fault)" or the like, if it did not exit.
  std::string death;
};

/// A process, with whatever it starts. It dies with this object, and with this process however that ends. On Linux it
/// dies even with the thread that made it.
class Child {
 public:
  using Wait = std::chrono::milliseconds;

  /// What it prints goes to the end of `log`.
  Child(const Launch& launch, const File& log);
  ~Child();

  /// Both give the bytes that moved, which is 0 if the wait was too short, and nothing if the channel is closed.
  std::optional<std::size_t> send(std::span<const char> bytes, Wait wait);
  std::optional<std::size_t> receive(std::span<char> room, Wait wait);
  /// It then reads the end of its input.
  void hang_up();
  bool has_ended() const;
  /// Kills it, unless it has ended.
  Ending stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The channel as the child sees it. Both calls block, and are false if the parent is gone.
class ParentChannel {
 public:
  explicit ParentChannel(Wiring wiring);

  bool receive(std::span<char> room) const;
  bool send(std::span<const char> bytes) const;

 private:
  File::Native input_;
  File::Native output_;
};

/// Of `Launch::files`, in the child. Call it once for each.
File handed_file(int position, const std::string& name);

/// Makes every kind of crash end this process at once, and show as a death to its parent.
void die_plainly();
/// Without exit handlers, in which drivers crash or hang.
[[noreturn]] void end_at_once(int status);

}  // namespace whydiff
