# Debian's shared HDF5 needs libcurl, and thirty libraries with it, for a driver that Octavo never uses. From the
# static library the linker takes only what is used. The target octavo_hdf5 is that one wherever it can serve.

find_package(HDF5 REQUIRED COMPONENTS C)
option(OCTAVO_STATIC_HDF5 "Link HDF5's static library, if a shared library can hold it" ON)
add_library(octavo_hdf5 INTERFACE IMPORTED)

# Sets `libraries` to what links the static HDF5, or to nothing if that is missing or unfit.
function(octavo_find_static_hdf5 libraries)
  set(${libraries} "" PARENT_SCOPE)
  string(REGEX REPLACE "[.]so$" .a archive "${HDF5_C_LIBRARY_hdf5}")
  if(NOT archive MATCHES "[.]a$" OR NOT EXISTS "${archive}" OR NOT CMAKE_OBJCOPY)
    return()
  endif()

  # It is compiled for executables, so in a shared library it cannot reach another's variables. It uses two.
  set(folder ${PROJECT_BINARY_DIR}/hdf5)
  set(copy ${folder}/libhdf5.a)
  set(streams ${PROJECT_SOURCE_DIR}/cmake/hdf5_streams.c)
  file(MAKE_DIRECTORY ${folder})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${archive})
  file(SHA256 ${archive} checksum)
  if(NOT EXISTS ${copy} OR NOT checksum STREQUAL octavo_hdf5_checksum)
    execute_process(COMMAND ${CMAKE_OBJCOPY} --redefine-sym stdout=octavo_hdf5_stdout
      --redefine-sym stderr=octavo_hdf5_stderr ${archive} ${copy})
    set(octavo_hdf5_checksum ${checksum} CACHE INTERNAL "")
    unset(octavo_hdf5_links CACHE)
  endif()

  set(others ${HDF5_C_LIBRARIES})
  list(REMOVE_ITEM others ${HDF5_C_LIBRARY_hdf5} ${HDF5_C_LIBRARY_curl})
  if(NOT DEFINED octavo_hdf5_links)
    set(CMAKE_POSITION_INDEPENDENT_CODE OFF)  # which for a trial would mean that of an executable
    try_compile(octavo_hdf5_links ${folder}/trial ${streams} COMPILE_DEFINITIONS -fPIC
      LINK_LIBRARIES ${copy} ${others} LINK_OPTIONS -shared
      -Wl,--undefined=H5Fopen,--no-undefined,--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
  endif()
  if(octavo_hdf5_links)
    add_library(octavo_hdf5_streams STATIC ${streams})
    set_target_properties(octavo_hdf5_streams PROPERTIES POSITION_INDEPENDENT_CODE ON)
    set(${libraries} ${copy} octavo_hdf5_streams ${others} PARENT_SCOPE)
  endif()
endfunction()

set(static_hdf5 "")
if(OCTAVO_STATIC_HDF5)
  octavo_find_static_hdf5(static_hdf5)
endif()
if(static_hdf5)
  target_include_directories(octavo_hdf5 INTERFACE ${HDF5_INCLUDE_DIRS})
  target_link_libraries(octavo_hdf5 INTERFACE ${static_hdf5})
else()
  message(STATUS "Using the shared HDF5, so every program loads the libraries that it needs")
  target_link_libraries(octavo_hdf5 INTERFACE HDF5::HDF5)
endif()
