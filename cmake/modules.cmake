# A module alone links to a library that few programs need, and is loaded on first use; see src/base/modules.h.

set(octavo_modules "")

# Makes lib/octavo/NAME.so. The target is octavo_NAME_module.
function(octavo_add_module name)
  cmake_parse_arguments(PARSE_ARGV 1 module "" "" "SOURCES;LIBRARIES")
  set(target octavo_${name}_module)
  add_library(${target} MODULE ${module_SOURCES})
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_include_directories(${target} PRIVATE include src)
  target_link_libraries(${target} PRIVATE ${module_LIBRARIES} fmt::fmt)
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/octavo)
  add_dependencies(octavo_internals ${target})
  set(octavo_modules ${octavo_modules} ${target} PARENT_SCOPE)
endfunction()

octavo_add_module(curl SOURCES src/io/remote/module/curl.cc LIBRARIES CURL::libcurl)
# The library has libcurl's types and constants, but none of its functions.
target_include_directories(octavo_internals SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})
