# Each *_fuzzer.cc here is a libFuzzer program, and the target `fuzzers` builds them all:
#
#   cmake -B build -DOCTAVO_FUZZ=ON && cmake --build build --target fuzzers
#   build/bin/example_fuzzer -max_total_time=30
#
# Clang compiles a fuzzer and the sources that its line "// Instruments: PATTERN..." names, by default all of
# src/base and src/data. Everything else comes from the ordinary library, so that is not built twice.

find_program(OCTAVO_FUZZ_COMPILER NAMES clang++-14 clang++ REQUIRED)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
set(includes $<TARGET_PROPERTY:octavo,INCLUDE_DIRECTORIES>)
set(definitions $<TARGET_PROPERTY:octavo,COMPILE_DEFINITIONS>)

# CMake has one compiler for a build, so this script stands in front of the link command and replaces it.
set(link_with_clang ${CMAKE_CURRENT_BINARY_DIR}/link_with_clang.sh)
file(WRITE ${link_with_clang} "shift\nexec '${OCTAVO_FUZZ_COMPILER}' \"$@\"\n")

# Makes a target that compiles `source`, unless there is one, and links its object into `fuzzer`.
function(instrument fuzzer source)
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${source})
  string(MAKE_C_IDENTIFIER instrumented_${name} name)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  if(NOT TARGET ${name})
    add_custom_command(OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d COMMAND_EXPAND_LISTS VERBATIM
      COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${OCTAVO_FUZZ_COMPILER} -std=c++20 -O1 -gline-tables-only -fPIE
              ${sanitizers} "-I$<JOIN:$<FILTER:${includes},EXCLUDE,^/usr/include$>,;-I>"
              "-D$<JOIN:${definitions},;-D>" -MD -MF ${object}.d -c ${source} -o ${object})
    add_custom_target(${name} DEPENDS ${object})
  endif()
  add_dependencies(${fuzzer} ${name})
  target_sources(${fuzzer} PRIVATE ${object})
endfunction()

add_custom_target(fuzzers)
file(GLOB fuzzer_sources CONFIGURE_DEPENDS *_fuzzer.cc)
foreach(fuzzer_source IN LISTS fuzzer_sources)
  get_filename_component(fuzzer ${fuzzer_source} NAME_WE)
  add_executable(${fuzzer} EXCLUDE_FROM_ALL)
  set_target_properties(${fuzzer} PROPERTIES LINKER_LANGUAGE CXX CXX_LINKER_LAUNCHER "sh;${link_with_clang}")
  target_link_options(${fuzzer} PRIVATE ${sanitizers})
  target_link_libraries(${fuzzer} PRIVATE octavo octavo_internals)
  add_dependencies(fuzzers ${fuzzer})

  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${fuzzer_source})
  file(STRINGS ${fuzzer_source} lines REGEX "^// Instruments:")
  string(REGEX MATCHALL "src/[^ ;]+" patterns "${lines}")
  if(NOT patterns)
    set(patterns src/base/*.cc src/data/*.cc)
  endif()
  list(TRANSFORM patterns PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  foreach(source IN LISTS fuzzer_source sources)
    instrument(${fuzzer} ${source})
  endforeach()
endforeach()
