cmake_minimum_required(VERSION 3.22)
project(octavo VERSION 0.1.0 LANGUAGES C CXX)

option(OCTAVO_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(OCTAVO_BUILD_EXAMPLES "Build the examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(OCTAVO_SANITIZE "Build with ASan and UBSan, and offer the fuzzers; it needs Clang" OFF)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/development.cmake)
endif()
include(cmake/dependencies.cmake)
include(cmake/pjrt.cmake)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cc)
list(FILTER library_sources EXCLUDE REGEX "/src/(cli|engine/remote|base/processes)/[^/]*$")

# What code that includes headers from src/ needs: the library itself, its tests and its benchmarks.
add_library(octavo_internals INTERFACE)
target_include_directories(octavo_internals INTERFACE src)
target_include_directories(octavo_internals SYSTEM INTERFACE ${octavo_dependency_headers})
target_compile_definitions(octavo_internals INTERFACE
  OCTAVO_VERSION="${PROJECT_VERSION}"
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
target_link_libraries(octavo_internals INTERFACE ${octavo_dependencies})

add_library(octavo ${library_sources})
add_library(octavo::octavo ALIAS octavo)
include(cmake/components.cmake)
target_compile_features(octavo PUBLIC cxx_std_20)
target_include_directories(octavo PUBLIC include)
target_link_libraries(octavo PRIVATE octavo_internals)

file(GLOB_RECURSE optimized_sources CONFIGURE_DEPENDS src/engine/cpu/fused/*.cc src/engine/cpu/kernels/*.cc
  src/data/tfrecord/example.cc src/data/tfrecord/varints.cc src/data/images/jpeg.cc src/data/images/stretch.cc)
set_source_files_properties(${optimized_sources} PROPERTIES COMPILE_OPTIONS -O3)
if(OCTAVO_SANITIZE)
  include(cmake/sanitize.cmake)
endif()

find_package(CLI11 CONFIG REQUIRED)
file(GLOB command_sources CONFIGURE_DEPENDS src/cli/*.cc)
add_executable(octavo_command ${command_sources})
set_target_properties(octavo_command PROPERTIES OUTPUT_NAME octavo)
target_link_libraries(octavo_command PRIVATE octavo octavo_internals CLI11::CLI11)
set_source_files_properties(src/cli/main.cc PROPERTIES COMPILE_OPTIONS -O0)  # it only parses flags

if(OCTAVO_BUILD_EXAMPLES)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
if(OCTAVO_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(OCTAVO_SANITIZE)
  add_subdirectory(tests/fuzz)
endif()
