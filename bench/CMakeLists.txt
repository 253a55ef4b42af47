# Built only on request: cmake --build build --target benchmarks
add_executable(latency EXCLUDE_FROM_ALL latency.cc)
target_link_libraries(latency PRIVATE octavo::octavo)
add_executable(throughput EXCLUDE_FROM_ALL throughput.cc)
target_link_libraries(throughput PRIVATE octavo::octavo)
add_executable(input_pipeline EXCLUDE_FROM_ALL input_pipeline.cc)
target_link_libraries(input_pipeline PRIVATE octavo::octavo)
add_executable(save_model EXCLUDE_FROM_ALL save_model.cc large_models.cc)
target_link_libraries(save_model PRIVATE octavo::octavo)
add_executable(sharded_table EXCLUDE_FROM_ALL sharded_table.cc)
target_link_libraries(sharded_table PRIVATE octavo::octavo)

# What race.py runs.
add_custom_target(race_programs DEPENDS octavo_command imdb_lstm mnist_mlp fashion_cnn mnist_cnn save_model latency)

find_package(benchmark CONFIG QUIET)
if(NOT benchmark_FOUND)
  return()
endif()

file(GLOB kernel_benchmarks CONFIGURE_DEPENDS kernels/*.cc)
add_executable(kernel_bench EXCLUDE_FROM_ALL ${kernel_benchmarks})
target_include_directories(kernel_bench PRIVATE .)
target_link_libraries(kernel_bench PRIVATE octavo_internals benchmark::benchmark_main)

add_executable(model_bench EXCLUDE_FROM_ALL models.cc)
target_link_libraries(model_bench PRIVATE example_support benchmark::benchmark_main)

add_custom_target(benchmarks DEPENDS kernel_bench model_bench latency throughput sharded_table)
