find_package(GTest CONFIG REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_compile_options(test_support PUBLIC -O0)
target_compile_definitions(test_support PUBLIC OCTAVO_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
target_link_libraries(test_support PUBLIC octavo_internals GTest::gmock GTest::gtest_main)

# An object library, so that every program links it without naming anything in it.
add_library(test_environment OBJECT environment.cc)
target_compile_definitions(test_environment PRIVATE OCTAVO_TEST_STATE="${CMAKE_CURRENT_BINARY_DIR}/state")

# One program per folder: tests/engine/cpu becomes engine_cpu_test.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cc)
if(NOT OCTAVO_WITH_GRPC)
  list(FILTER test_sources EXCLUDE REGEX "^engine/remote/|^cli/worker_test")
endif()
if(NOT OCTAVO_WITH_MPI)
  list(FILTER test_sources EXCLUDE REGEX "^comm/|^cli/processes_test")
endif()
if(NOT OCTAVO_BUILD_EXAMPLES)
  list(FILTER test_sources EXCLUDE REGEX "^examples/")
endif()
# More processes than cores, in a container, and over shared memory and the loopback alone.
set(mpirun ${MPIEXEC_EXECUTABLE} --oversubscribe --allow-run-as-root --mca pml ob1 --mca btl self,vader
  --mca btl_vader_single_copy_mechanism none --mca oob_tcp_if_include lo)
set(comm_test_launcher ${mpirun} -n 3)

foreach(source IN LISTS test_sources)
  get_filename_component(folder ${source} DIRECTORY)
  string(REPLACE "/" "_" target ${folder}_test)
  if(NOT TARGET ${target})
    add_executable(${target})
    target_link_libraries(${target} PRIVATE test_support test_environment)
    list(APPEND test_programs ${target})
    add_test(NAME ${target} COMMAND ${${target}_launcher} $<TARGET_FILE:${target}> --gtest_brief=1)
  endif()
  target_sources(${target} PRIVATE ${source})
endforeach()

# The tests that OCTAVO_TEST_DEVICE moves to an accelerator, in one program for scripts/check-accelerator.
add_executable(accelerator_test EXCLUDE_FROM_ALL keras/answers/answers_test.cc engine/op_table_test.cc
  engine/random_graph_test.cc train/replicas_test.cc)
target_link_libraries(accelerator_test PRIVATE test_support test_environment)

if(OCTAVO_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()

if(NOT OCTAVO_SANITIZE)
  add_subdirectory(docs)
endif()

target_sources(engine_xla_gpu_test PRIVATE engine/xla/gpu/compiled.cc)
set_tests_properties(engine_xla_gpu_test PROPERTIES ENVIRONMENT OCTAVO_PLUGIN_PATH=${PROJECT_SOURCE_DIR}/.deps/cuda)
# The longest tests start first, so that the others run beside them.
set_tests_properties(engine_xla_gpu_test keras_answers_test PROPERTIES COST 100)
set_tests_properties(engine_xla_tpu_test PROPERTIES LABELS tpu)
target_sources(io_remote_test PRIVATE io/remote/server.cc)
if(OCTAVO_WITH_GRPC)
  # The library writes and reads graphs by hand, and the tests hold that to protoc's reading of the format.
  set(graph_format ${PROJECT_SOURCE_DIR}/src/ir/graph.proto)
  add_custom_command(OUTPUT ${generated}/graph.pb.cc ${generated}/graph.pb.h
    COMMAND ${PROTOC} -I ${PROJECT_SOURCE_DIR}/src/ir --cpp_out=${generated} ${graph_format} DEPENDS ${graph_format})
  add_custom_target(graph_protocol DEPENDS ${generated}/graph.pb.h)
  add_dependencies(octavo_protocol graph_protocol)
  target_sources(engine_remote_test PRIVATE ${generated}/graph.pb.cc)
endif()


add_dependencies(cli_test octavo_command)
list(JOIN mpirun " " mpirun_line)
target_compile_definitions(cli_test PRIVATE OCTAVO_COMMAND="$<TARGET_FILE:octavo_command>" "OCTAVO_MPIRUN=\"${mpirun_line}\"")

foreach(target IN LISTS test_programs)
  octavo_compile_by_folder(${target})
endforeach()

add_test(NAME exports COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:octavo>
  -DINCLUDE=${PROJECT_SOURCE_DIR}/include -P ${CMAKE_CURRENT_SOURCE_DIR}/exports/check.cmake)

if(OCTAVO_BUILD_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  add_test(NAME python COMMAND Python::Interpreter -m pytest -q -p no:cacheprovider -m "not peers" ${CMAKE_CURRENT_SOURCE_DIR}/python)
  set_tests_properties(python PROPERTIES COST 100 ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endif()
