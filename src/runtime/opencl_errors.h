#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/error.h"

namespace whydiff {

/// An error code of some API.
struct ErrorCode {
  long long number;
  std::string_view name;
};

std::span<const ErrorCode> opencl_error_codes();

/// "CL_OUT_OF_RESOURCES (-5)", or "-999, which is no OpenCL code".
std::string opencl_error_text(int code);

/// A driver refused a request. Its message reads "clBuildProgram returned CL_BUILD_PROGRAM_FAILURE (-11)".
class OpenclError : public Error {
 public:
  OpenclError(const std::string& refusing, int status, std::string compiler_log)
      : Error("{} returned {}", refusing, opencl_error_text(status)),
        function(refusing),
        code(status),
        log(std::move(compiler_log)) {}
  /// A failure that has no code, such as dlopen's.
  explicit OpenclError(const std::string& message) : Error("{}", message) {}

  std::string function;
  int code = 0;
  /// The compiler's, if a build failed.
  std::string log;
};

}  // namespace whydiff
