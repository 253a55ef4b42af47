# One instrumented library for both the tests and the fuzzers; see `./run sanitize`. It is set up to compile fast.

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "OCTAVO_SANITIZE needs Clang, for libFuzzer")
endif()

set(sanitizers -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize=vptr,function -fno-sanitize-recover=all)
target_compile_options(octavo_internals PUBLIC ${sanitizers} -gline-tables-only)
target_compile_definitions(octavo_internals PUBLIC _GLIBCXX_ASSERTIONS)
target_link_options(octavo_internals PUBLIC ${sanitizers})

# No fuzzer reaches the modules.
list(TRANSFORM sanitizers REPLACE ",fuzzer-no-link" "" OUTPUT_VARIABLE module_sanitizers)
foreach(module IN LISTS octavo_modules)
  target_compile_options(${module} PRIVATE ${module_sanitizers} -gline-tables-only)
  target_link_options(${module} PRIVATE ${module_sanitizers})
endforeach()

# Kernels would run too slowly without any optimization, and no fuzzer needs to follow their branches.
set_source_files_properties(${optimized_sources} PROPERTIES COMPILE_OPTIONS -O1)
list(FILTER optimized_sources INCLUDE REGEX /src/engine/)
set_property(SOURCE ${optimized_sources} APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
