#include "commands/doctor/loading.h"

#include "platform/binary_file.h"
#include "platform/library.h"

namespace whydiff {

LoadProblem explain_load_failure(const std::string& library, const std::string& message) {
  // The message starts with the name of the file that the linker gave up on.
  const std::string blamed = message.substr(0, message.find(": "));
  const bool blames_itself = file_name_of(blamed) == file_name_of(library);
  const std::string path = file_of_library(blames_itself ? blamed : library);
  const auto says = [&](std::string_view words) { return message.find(words) != std::string::npos; };
  const bool not_found = says(kLibraryNotFound);
  const bool lacks_dependency = (not_found || says(kLibraryIsForeign)) && !blames_itself;
  const std::string architecture = architecture_of(lacks_dependency ? file_of_library(blamed) : path);
  const bool is_foreign = !architecture.empty() && architecture != own_architecture();
  using Kind = LoadProblem::Kind;
  const Kind kind = lacks_dependency                                 ? Kind::missing_dependency
                    : path.empty() && not_found                      ? Kind::absent
                    : says(kLibraryIsForbidden)                      ? Kind::unreadable
                    : !path.empty() && architecture.empty()          ? Kind::not_a_library
                    : is_foreign                                     ? Kind::wrong_architecture
                    : says("version `") || says(kLibraryLacksSymbol) ? Kind::mismatched_libraries
                                                                     : Kind::other;
  return {kind,
          path.empty() ? library : path,
          message,
          lacks_dependency ? blamed : "",
          is_foreign ? architecture : "",
          own_architecture()};
}

}  // namespace whydiff
