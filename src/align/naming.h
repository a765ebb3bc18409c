#pragma once

#include <optional>
#include <string>
#include <vector>

#include "align/facts.h"
#include "core/source.h"
#include "core/text.h"

namespace whydiff::align {

/// What to remove from a dump's names to get at the model's own.
struct Trim {
  bool counter = true;
  /// How many of the words that the names share at each end.
  std::size_t prefix = 0;
  std::size_t suffix = 0;
};

/// A trimmed name.
struct Stem {
  std::string text;
  /// Nothing but the counter was left, so the text is that: "out_0007".
  bool only_counter = false;
};

/// How one source decorates its names: "out_0132__" before them, "_NPU" after them.
class Naming {
 public:
  explicit Naming(const TensorSource& source);

  const TensorSource& source() const { return source_; }
  std::size_t size() const { return names_.size(); }
  /// Whether an entry has the model's own name. A file added to a recorded dump does not.
  bool is_true(std::size_t entry) const { return names_[entry].is_true; }
  bool has_counters() const;
  /// From the source, else from the counter.
  std::optional<std::int64_t> number(std::size_t entry) const;
  /// The timestamp in its name, or nothing.
  std::string_view time(std::size_t entry) const { return names_[entry].time; }
  bool has_shapes() const { return has_shapes_; }
  /// The words that most names start or end with, outermost first.
  const Names& prefix() const { return prefix_; }
  const Names& suffix() const { return suffix_; }

  Stem stem(std::size_t entry, const Trim& trim) const;
  /// Every way to trim the shared words, shortest first.
  std::vector<Trim> trims() const;
  align_facts::SharedWords removed_by(const Trim& trim) const;

 private:
  struct Name {
    bool is_true = false;
    std::string_view time;
    /// Without its timestamp and its shape.
    std::string whole;
    std::optional<std::int64_t> counter;
    std::string counter_text;
    /// The whole name if it has no counter.
    std::string uncounted;
  };

  void find_timestamps();
  void drop_shapes();
  void find_counters();
  Names shared_words(bool from_end) const;

  const TensorSource& source_;
  std::vector<Name> names_;
  bool has_shapes_ = false;
  Names prefix_;
  Names suffix_;
};

}  // namespace whydiff::align
