# Each *_fuzzer.cc here is a libFuzzer program, and a short run of it is a test. `./run fuzz NAME` runs one for longer.

file(GLOB fuzzer_sources CONFIGURE_DEPENDS *_fuzzer.cc)
if(NOT OCTAVO_SANITIZE)
  # Never built. It tells clang-tidy and editors how these files compile.
  add_library(fuzzer_sources OBJECT EXCLUDE_FROM_ALL ${fuzzer_sources})
  target_include_directories(fuzzer_sources PRIVATE ..)
  target_link_libraries(fuzzer_sources PRIVATE octavo_internals)
  return()
endif()

set(fixtures ${PROJECT_SOURCE_DIR}/tests/fixtures)
file(GLOB config_seeds ${fixtures}/regression.json ${fixtures}/traced_*.json ${fixtures}/legacy/*.json)
file(GLOB npy_seeds ${fixtures}/*.npy ${fixtures}/records/*.npy)
file(GLOB image_seeds ${fixtures}/image_seeds/*)

add_custom_target(fuzzers)

foreach(source IN LISTS fuzzer_sources)
  get_filename_component(fuzzer ${source} NAME_WE)
  add_executable(${fuzzer} ${source})
  target_include_directories(${fuzzer} PRIVATE ..)
  target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${fuzzer} PRIVATE octavo_internals)
  add_dependencies(fuzzers ${fuzzer})

  string(REPLACE _fuzzer "" name ${fuzzer})
  set(corpus ${PROJECT_BINARY_DIR}/corpus/${name})
  file(COPY ${${name}_seeds} DESTINATION ${corpus})
  file(MAKE_DIRECTORY ${corpus})
  add_test(NAME ${fuzzer}
    COMMAND ${fuzzer} -artifact_prefix=${PROJECT_BINARY_DIR}/ -seed=1 -max_total_time=20 -verbosity=0 ${corpus})
endforeach()
