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

LoadProblem missing_dependency(const std::string& path, const std::string& dependency) {
  const std::string architecture = architecture_of(file_for(dependency));
  const bool is_foreign = !architecture.empty() && architecture != own_architecture();
  return {false,
          path,
          fmt::format("needs {}, which {}", dependency,
                      is_foreign ? "is installed only for " + architecture : "the dynamic linker cannot find"),
          fmt::format("Install the package that has {}, or add its folder to LD_LIBRARY_PATH.", dependency),
          {{"dependency", dependency}}};
}

}  // namespace

LoadProblem explain_load_failure(const std::string& library, const std::string& message) {
  // The message starts with the name of the file that the linker gave up on.
  const std::string blamed = message.substr(0, message.find(": "));
  const bool blames_itself = fs::path(blamed).filename() == fs::path(library).filename();
  const std::string path = file_for(blames_itself ? blamed : library);
  const bool not_found = message.find("cannot open shared object file: No such") != std::string::npos;
  if ((not_found || message.find("wrong ELF class") != std::string::npos) && !blames_itself) {
    return missing_dependency(path, blamed);
  }
  if (path.empty() && not_found) {
    return {true, "", library.find('/') == std::string::npos ? "is not on the library path" : "does not exist",
            "Install it again, or correct its path."};
  }
  if (message.find("Permission denied") != std::string::npos) {
    return {false, path, "cannot be read: " + message, "Let every user read the file and the folders above it."};
  }
  const std::string architecture = architecture_of(path);
  if (!path.empty() && architecture.empty()) {
    return {false, path, "is not a shared library: it has no ELF header", "Install it again."};
  }
  if (!path.empty() && architecture != own_architecture()) {
    return {false,
            path,
            fmt::format("has the wrong architecture: it is built for {}, and programs here are {}", architecture,
                        own_architecture()),
            fmt::format("Install its {} build.", own_architecture()),
            {{"architecture", architecture}, {"expected_architecture", own_architecture()}}};
  }
  const bool is_mismatch =
      message.find("version `") != std::string::npos || message.find("undefined symbol") != std::string::npos;
  return {false, path, "cannot be used: " + message,
          is_mismatch ? "It was built against other libraries than it finds. Look for an old copy on LD_LIBRARY_PATH, "
                        "or install the build that is meant for this system."
                      : "Check that it is the right file, and install it again."};
}

}  // namespace whydiff
