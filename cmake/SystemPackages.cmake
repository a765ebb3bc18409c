# Turns a missing dependency into the line that installs it.

function(whydiff_require found what)
  if(found)
    return()
  endif()
  file(STRINGS ${PROJECT_SOURCE_DIR}/system-packages.txt packages REGEX "^build ")
  list(TRANSFORM packages REPLACE "^build " "")
  list(JOIN packages " " packages)
  # The leading space stops CMake from wrapping the command.
  message(FATAL_ERROR "whydiff needs ${what}, which is not installed. On Debian or Ubuntu, run:\n"
                      " sudo apt-get install ${packages}\n")
endfunction()

macro(whydiff_enable_compiler)
  find_program(WHYDIFF_ANY_COMPILER NAMES ${CMAKE_CXX_COMPILER} $ENV{CXX} c++ g++ clang++)
  whydiff_require("${WHYDIFF_ANY_COMPILER}" "a C++20 compiler (g++)")
endmacro()
