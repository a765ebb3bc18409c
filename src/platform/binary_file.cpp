#include "platform/binary_file.h"

#include <algorithm>
#include <map>

#include "core/error.h"
#include "platform/file.h"
#include "platform/system.h"

namespace whydiff {
namespace {

/// Reading past the end throws.
class Binary {
 public:
  explicit Binary(const std::string& path) : file_(File::open(path)) {}

  std::string bytes(std::int64_t offset, std::size_t count) const {
    std::string text(count, '\0');
    file_.read(offset, text.data(), count);
    return text;
  }
  /// Little-endian.
  std::int64_t number(std::int64_t offset, std::size_t width) const {
    std::int64_t value = 0;
    file_.read(offset, &value, width);
    return value;
  }
  std::string name(std::int64_t offset) const {
    constexpr std::int64_t kLongest = 256;
    const std::string text = bytes(offset, std::clamp<std::int64_t>(file_.size() - offset, 1, kLongest));
    return text.substr(0, text.find('\0'));
  }

 private:
  File file_;
};

/// Windows' format, by Microsoft's "PE Format".
class PortableExecutable {
 public:
  explicit PortableExecutable(const Binary& file) : file_(file), header_(file.number(0x3c, 4)) {
    if (file.bytes(0, 2) != "MZ" || file.bytes(header_, 4) != std::string("PE\0\0", 4)) throw Error("no PE file");
  }

  std::int64_t machine() const { return file_.number(header_ + 4, 2); }
  bool has_64_bits() const { return file_.number(header_ + kHeaderBytes, 2) == 0x20b; }

  Names imports() const {
    constexpr int kEntryBytes = 20;
    constexpr int kNameField = 12;
    constexpr std::size_t kMostImports = 1000;
    Names names;
    const std::int64_t table = file_.number(header_ + kHeaderBytes + (has_64_bits() ? 120 : 104), 4);
    for (std::int64_t entry = offset_of(table); names.size() < kMostImports; entry += kEntryBytes) {
      const std::int64_t name = file_.number(entry + kNameField, 4);
      if (name == 0) break;
      names.push_back(file_.name(offset_of(name)));
    }
    return names;
  }

 private:
  static constexpr int kHeaderBytes = 24;

  /// Of an address in the loaded image.
  std::int64_t offset_of(std::int64_t address) const {
    constexpr int kSectionBytes = 40;
    std::int64_t section = header_ + kHeaderBytes + file_.number(header_ + 20, 2);
    for (std::int64_t left = file_.number(header_ + 6, 2); left > 0; --left, section += kSectionBytes) {
      const std::int64_t within = address - file_.number(section + 12, 4);
      if (within >= 0 && within < file_.number(section + 16, 4)) return file_.number(section + 20, 4) + within;
    }
    throw Error("no such address");
  }

  const Binary& file_;
  std::int64_t header_;
};

std::string described(bool has_64_bits, std::int64_t machine, const std::map<std::int64_t, const char*>& names) {
  return fmt::format("{}-bit {}", has_64_bits ? 64 : 32,
                     names.contains(machine) ? names.at(machine) : fmt::format("machine {}", machine));
}

std::string elf_architecture(const Binary& file) {
  const std::int64_t machine = file.number(18, 2);
  const bool is_big_endian = file.number(5, 1) == 2;
  return described(file.number(4, 1) != 1, is_big_endian ? (machine & 0xff) << 8 | machine >> 8 : machine,
                   {{3, "x86 (i386)"},
                    {8, "MIPS"},
                    {20, "PowerPC"},
                    {21, "PowerPC"},
                    {22, "s390"},
                    {40, "ARM"},
                    {62, "x86-64"},
                    {183, "ARM (aarch64)"},
                    {243, "RISC-V"}});
}

}  // namespace

std::string architecture_of(const std::string& path) {
  try {
    const Binary file(path);
    if (!kOnWindows) return file.bytes(0, 4) == "\177ELF" ? elf_architecture(file) : "";
    const PortableExecutable image(file);
    return described(image.has_64_bits(), image.machine(),
                     {{0x14c, "x86 (i386)"}, {0x1c4, "ARM"}, {0x8664, "x86-64"}, {0xaa64, "ARM (aarch64)"}});
  } catch (const Error&) {
    return "";
  }
}

const std::string& own_architecture() {
  static const std::string architecture = architecture_of(program_path());
  return architecture;
}

Names imports_of(const std::string& path) {
  try {
    const Binary file(path);
    return PortableExecutable(file).imports();
  } catch (const Error&) {
    return {};
  }
}

}  // namespace whydiff
