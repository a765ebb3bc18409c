#include "commands/doctor/loading.h"

#include <elf.h>
#include <fmt/core.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>

#include "commands/doctor/failure.h"

namespace whydiff {
namespace fs = std::filesystem;
namespace {

/// "64-bit AArch64", or "" for a file that is not ELF.
std::string architecture_of(const fs::path& path) {
  static const std::map<int, const char*> kMachines{
      {EM_386, "x86 (i386)"},        {EM_X86_64, "x86-64"}, {EM_ARM, "ARM"},
      {EM_AARCH64, "ARM (aarch64)"}, {EM_PPC, "PowerPC"},   {EM_PPC64, "PowerPC"},
      {EM_RISCV, "RISC-V"},          {EM_S390, "s390"},     {EM_MIPS, "MIPS"}};
  // These fields lie at the same places in 64-bit files.
  Elf32_Ehdr header{};
  std::error_code unreadable;
  if (!fs::is_regular_file(path, unreadable)) return "";
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(&header), sizeof header);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return "";
  const int machine = header.e_ident[EI_DATA] == ELFDATA2MSB ? __builtin_bswap16(header.e_machine) : header.e_machine;
  return fmt::format("{}-bit {}", header.e_ident[EI_CLASS] == ELFCLASS32 ? 32 : 64,
                     kMachines.contains(machine) ? kMachines.at(machine) : fmt::format("machine {}", machine));
}

const std::string& own_architecture() {
  static const std::string architecture = architecture_of("/proc/self/exe");
  return architecture;
}

/// Also looks in the folders of other architectures, which the dynamic linker passes over.
std::string file_for(const std::string& library) {
  std::error_code unreadable;
  if (library.find('/') != std::string::npos) return fs::exists(library, unreadable) ? library : "";
  Names folders = split(environment_variable("LD_LIBRARY_PATH"), ':');
  for (const auto& entry : fs::directory_iterator("/usr/lib", unreadable)) {
    if (entry.path().filename().string().find("-linux-") != std::string::npos) folders.push_back(entry.path());
  }
  folders.insert(folders.end(), {"/usr/local/lib", "/usr/lib64", "/usr/lib", "/usr/lib32"});
  std::string foreign;
  for (const fs::path folder : folders) {
    if (folder.empty() || !fs::exists(folder / library, unreadable)) continue;
    if (architecture_of(folder / library) == own_architecture()) return folder / library;
    if (foreign.empty()) foreign = folder / library;
  }
  return foreign;
}

}  // namespace

LoadProblem explain_load_failure(const std::string& library, const std::string& message) {
  // The message starts with the name of the file that the linker gave up on.
  const std::string blamed = message.substr(0, message.find(": "));
  const bool blames_itself = fs::path(blamed).filename() == fs::path(library).filename();
  const std::string path = file_for(blames_itself ? blamed : library);
  const auto says = [&](std::string_view words) { return message.find(words) != std::string::npos; };
  const bool not_found = says("cannot open shared object file: No such");
  const bool lacks_dependency = (not_found || says("wrong ELF class")) && !blames_itself;
  const std::string architecture = architecture_of(lacks_dependency ? file_for(blamed) : path);
  const bool is_foreign = !architecture.empty() && architecture != own_architecture();
  using Kind = LoadProblem::Kind;
  const Kind kind = lacks_dependency                                ? Kind::missing_dependency
                    : path.empty() && not_found                     ? Kind::absent
                    : says("Permission denied")                     ? Kind::unreadable
                    : !path.empty() && architecture.empty()         ? Kind::not_elf
                    : is_foreign                                    ? Kind::wrong_architecture
                    : says("version `") || says("undefined symbol") ? Kind::mismatched_libraries
                                                                    : Kind::other;
  return {kind,
          path.empty() ? library : path,
          message,
          lacks_dependency ? blamed : "",
          is_foreign ? architecture : "",
          own_architecture()};
}

}  // namespace whydiff
