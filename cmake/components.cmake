# The optional parts. Without one, the library says so to whoever asks for it.

find_package(MPI QUIET COMPONENTS C)
option(OCTAVO_WITH_MPI "Train over several processes" ${MPI_FOUND})
# Only this file is told, so that a compiler cache serves the rest to either build.
set_source_files_properties(src/comm/joining.cc PROPERTIES COMPILE_DEFINITIONS OCTAVO_WITH_MPI=$<BOOL:${OCTAVO_WITH_MPI}>)
if(OCTAVO_WITH_MPI)
  find_package(MPI REQUIRED COMPONENTS C)
  octavo_add_module(mpi SOURCES src/comm/module/mpi.cc src/comm/module/table.cc LIBRARIES MPI::MPI_C)
  target_compile_definitions(octavo_mpi_module PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
endif()

pkg_check_modules(grpc QUIET IMPORTED_TARGET grpc++ protobuf)
find_program(PROTOC protoc)
find_program(GRPC_PLUGIN grpc_cpp_plugin)
set(has_grpc OFF)
if(grpc_FOUND AND PROTOC AND GRPC_PLUGIN)
  set(has_grpc ON)
endif()
option(OCTAVO_WITH_GRPC "Serve and use remote workers" ${has_grpc})
if(NOT OCTAVO_WITH_GRPC)
  target_sources(octavo_internals PRIVATE src/engine/remote/without_grpc.cc)
  return()
elseif(NOT has_grpc)
  message(FATAL_ERROR "OCTAVO_WITH_GRPC needs grpc++, protobuf, protoc and grpc_cpp_plugin")
endif()

set(protocol ${PROJECT_SOURCE_DIR}/src/engine/remote/worker.proto)
set(generated ${PROJECT_BINARY_DIR}/generated)
set(messages ${generated}/worker.pb.cc)
set(protocol_sources ${messages} ${generated}/worker.grpc.pb.cc)
file(MAKE_DIRECTORY ${generated})
add_custom_command(OUTPUT ${protocol_sources} ${generated}/worker.pb.h ${generated}/worker.grpc.pb.h
  COMMAND ${PROTOC} -I ${PROJECT_SOURCE_DIR}/src/engine/remote --cpp_out=${generated} --grpc_out=${generated}
          --plugin=protoc-gen-grpc=${GRPC_PLUGIN} ${protocol}
  DEPENDS ${protocol})
add_custom_target(octavo_protocol DEPENDS ${protocol_sources})
add_dependencies(octavo_internals octavo_protocol)

file(GLOB remote_sources CONFIGURE_DEPENDS src/engine/remote/*.cc)
list(FILTER remote_sources EXCLUDE REGEX "without_grpc.cc$")
target_sources(octavo_internals PRIVATE ${remote_sources} ${messages})

# Messages pass between the library and the module. Each has their code, so both get gRPC's flags.
pkg_check_modules(octavo_protobuf REQUIRED IMPORTED_TARGET protobuf)
target_compile_options(PkgConfig::octavo_protobuf INTERFACE ${grpc_CFLAGS_OTHER})
target_link_libraries(octavo_internals PRIVATE PkgConfig::octavo_protobuf)
octavo_add_module(grpc SOURCES src/engine/remote/module/grpc.cc ${protocol_sources}
  LIBRARIES PkgConfig::grpc OpenSSL::Crypto)
target_include_directories(octavo_grpc_module SYSTEM PRIVATE ${generated})
add_dependencies(octavo_grpc_module octavo_protocol)
