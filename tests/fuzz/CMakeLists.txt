# Each *_fuzzer.cc here is a libFuzzer program; `./run fuzz NAME` builds and runs one.

file(GLOB fuzzer_sources CONFIGURE_DEPENDS *_fuzzer.cc)
foreach(source IN LISTS fuzzer_sources)
  get_filename_component(fuzzer ${source} NAME_WE)
  add_executable(${fuzzer} ${source})
  target_include_directories(${fuzzer} PRIVATE ..)
  target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${fuzzer} PRIVATE octavo_internals)
endforeach()
