cmake_minimum_required(VERSION 3.22)
project(octavo VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Trains Keras models on TPU, GPU or CPU, with no Python at run time")

option(OCTAVO_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(OCTAVO_BUILD_EXAMPLES "Build the examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(OCTAVO_BUILD_PYTHON "Build the Python package" OFF)
option(OCTAVO_INSTALL "Offer the install rules" ${PROJECT_IS_TOP_LEVEL})
option(OCTAVO_SELF_CONTAINED "Install the libraries that Octavo needs along with it" OFF)
option(OCTAVO_SANITIZE "Build with ASan and UBSan, and offer the fuzzers; it needs Clang" OFF)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/development.cmake)
endif()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# Programs find lib/octavo as they do in an installation, even if each configuration has its own folder.
set(layout ${PROJECT_BINARY_DIR})
get_property(has_configurations GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
if(has_configurations)
  string(APPEND layout /$<CONFIG>)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${layout}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${layout}/lib)
include(cmake/dependencies.cmake)
include(cmake/pjrt.cmake)
include(cmake/unity.cmake)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cc)
list(FILTER library_sources EXCLUDE REGEX "/src/(cli|engine/remote|[a-z/]+/module)/[^/]*$")

# The library with its internals in reach, for the command, the tests and the kernels' benchmarks.
add_library(octavo_internals STATIC ${library_sources})
target_compile_features(octavo_internals PUBLIC cxx_std_20)
target_include_directories(octavo_internals PUBLIC include src)
target_include_directories(octavo_internals SYSTEM PUBLIC ${octavo_dependency_headers} ${PROJECT_BINARY_DIR}/generated)
target_compile_definitions(octavo_internals PUBLIC
  OCTAVO_VERSION="${PROJECT_VERSION}"
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
target_link_libraries(octavo_internals PUBLIC ${octavo_dependencies})
include(cmake/modules.cmake)
include(cmake/components.cmake)
include(cmake/gpu_kernels.cmake)
octavo_compile_by_folder(octavo_internals)

# The same objects as users get them: only what include/ declares is exported.
add_library(octavo SHARED $<TARGET_OBJECTS:octavo_internals>)
add_library(octavo::octavo ALIAS octavo)
target_compile_features(octavo PUBLIC cxx_std_20)
target_include_directories(octavo PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(octavo PRIVATE octavo_internals)
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
target_link_options(octavo PRIVATE LINKER:--version-script=${exports})
set_target_properties(octavo PROPERTIES LINK_DEPENDS ${exports}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

file(GLOB_RECURSE optimized_sources CONFIGURE_DEPENDS src/engine/cpu/fused/*.cc src/engine/cpu/kernels/*.cc
  src/data/tfrecord/example.cc src/data/tfrecord/varints.cc src/data/images/jpeg.cc src/data/images/stretch.cc)
set_source_files_properties(${optimized_sources} PROPERTIES COMPILE_OPTIONS -O3)
# It needs a product that is rounded before it is subtracted from.
set_property(SOURCE src/engine/cpu/kernels/layer_norm.cc APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=off)
if(OCTAVO_SANITIZE)
  include(cmake/sanitize.cmake)
endif()

find_package(CLI11 CONFIG REQUIRED)
file(GLOB command_sources CONFIGURE_DEPENDS src/cli/*.cc)
add_executable(octavo_command ${command_sources})
set_target_properties(octavo_command PROPERTIES OUTPUT_NAME octavo EXPORT_NAME command)
add_executable(octavo::command ALIAS octavo_command)
target_link_libraries(octavo_command PRIVATE octavo_internals CLI11::CLI11)
set_source_files_properties(src/cli/main.cc src/cli/flags.cc PROPERTIES COMPILE_OPTIONS -O0)  # they only parse flags
octavo_compile_by_folder(octavo_command)

if(OCTAVO_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(OCTAVO_INSTALL)
  include(cmake/install.cmake)
endif()
if(OCTAVO_BUILD_EXAMPLES)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
if(OCTAVO_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tests/fuzz)
endif()
