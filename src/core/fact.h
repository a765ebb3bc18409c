#pragma once

#include <memory>
#include <typeinfo>
#include <variant>
#include <vector>

namespace whydiff {

/// One thing that was seen, as a plain struct. Only `render` puts it into words.
/// A family is a std::variant of such structs, so the compiler checks that each of them has its wording.
class Fact {
 public:
  Fact() = default;
  template <typename... Kinds>
  Fact(std::variant<Kinds...> fact)
      : value_(std::make_shared<const std::variant<Kinds...>>(std::move(fact))), family_(&typeid(fact)) {}

  bool empty() const { return value_ == nullptr; }
  /// Null if it is of another family.
  template <typename Family>
  const Family* in() const {
    return *family_ == typeid(Family) ? static_cast<const Family*>(value_.get()) : nullptr;
  }
  /// Null if it is of another kind.
  template <typename Family, typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(in<Family>());
  }

 private:
  std::shared_ptr<const void> value_;
  const std::type_info* family_ = &typeid(void);
};

using Facts = std::vector<Fact>;

/// The first of that kind, or null.
template <typename Family, typename Kind>
const Kind* find_fact(const Facts& facts) {
  for (const Fact& fact : facts) {
    if (const Kind* found = fact.as<Family, Kind>()) return found;
  }
  return nullptr;
}

}  // namespace whydiff
