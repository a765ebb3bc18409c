cmake_minimum_required(VERSION 3.22)
project(whydiff VERSION 0.1.0 LANGUAGES NONE)

include(cmake/SystemPackages.cmake)
whydiff_enable_compiler()
enable_language(CXX)

option(WHYDIFF_TESTS "Build the C++ tests" OFF)
option(WHYDIFF_PYTHON "Build the Python package, as pip always does" OFF)
option(WHYDIFF_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
set(WHYDIFF_PORT_SOURCES "" CACHE PATH "Unpacked source packages. With them, programs need no library but the C library")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
# For the demo: the least time to compile, however slow the program.
set(CMAKE_CXX_FLAGS_QUICK "-O0 -DNDEBUG -w")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The program, the library and the Python package are linked from the same objects, and export only their interfaces.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# Contraction would make results depend on the processor that the build targets.
add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-ffp-contract=off>)
# GCC 12 reports overlapping copies inside std::string that cannot happen.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;-Wno-sign-compare;-Wno-restrict>")
if(WHYDIFF_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()
if(WIN32)
  set(WHYDIFF_SYSTEM windows)
  enable_language(RC)
  set(CMAKE_SHARED_MODULE_PREFIX "")
  add_compile_definitions(_WIN32_WINNT=0x0A00 NOMINMAX WIN32_LEAN_AND_MEAN _USE_MATH_DEFINES)
  # GCC cannot align wide vectors on Windows' stack, but stores them as if it had.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wa,-muse-unaligned-vector-move,-mbig-obj>)
  # As much stack as on Linux, for which the limits on nesting were chosen.
  add_link_options(-static -Wl,--stack,8388608)
else()
  set(WHYDIFF_SYSTEM posix)
endif()
if(WHYDIFF_PORT_SOURCES)
  add_link_options(-static-libstdc++ -static-libgcc -s)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

# Most of a file's time goes to its headers, so the files of a folder are compiled together. A port's libraries,
# which are declared above, are not written for that.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
if(CMAKE_BUILD_TYPE STREQUAL Quick)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
else()
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
endif()

add_subdirectory(workers)
# Each uses only those before it.
set(folders platform/machine core platform ir exact formats metrics align inputs device runtime trace replay findings decoders causes
    twins onset reproducer judge commands/run commands/generate commands/compare commands/dump commands/fix commands/soak commands/doctor
    commands/kernel commands/pytorch render delivery cli)
foreach(folder ${folders})
  add_subdirectory(src/${folder})
endforeach()
if(NOT SKBUILD)
  add_subdirectory(src/api)
endif()
if(WHYDIFF_PYTHON OR SKBUILD)
  add_subdirectory(python)
endif()

include(cmake/Licences.cmake)

if(WHYDIFF_TESTS)
  enable_testing()
  add_subdirectory(tests)
  if(NOT WHYDIFF_PORT_SOURCES)
    include(cmake/OneDefinition.cmake)
    whydiff_check_one_definition(${folders})
  endif()
endif()
