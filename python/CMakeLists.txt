# The package is importable from the build tree too, with PYTHONPATH=build/python.

set(python_components Interpreter Development.Module)
if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.26 OR SKBUILD)  # scikit-build-core brings a newer FindPython
  list(APPEND python_components OPTIONAL_COMPONENTS Development.SABIModule)
endif()
find_package(Python 3.10 REQUIRED COMPONENTS ${python_components})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/octavo)
file(GLOB module_sources CONFIGURE_DEPENDS src/*.cc)
# Before Python 3.12, nanobind makes an ordinary module instead.
nanobind_add_module(octavo_python STABLE_ABI NB_SUPPRESS_WARNINGS NB_DOMAIN octavo ${module_sources})
target_link_libraries(octavo_python PRIVATE octavo::octavo)
octavo_compile_by_folder(octavo_python)
target_compile_definitions(octavo_python PRIVATE OCTAVO_VERSION="${PROJECT_VERSION}")
set_target_properties(octavo_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
  INSTALL_RPATH "$ORIGIN/lib")

file(GLOB package_files CONFIGURE_DEPENDS octavo/*.py octavo/*.pyi octavo/py.typed octavo/_tracing)
file(MAKE_DIRECTORY ${package})
foreach(path IN LISTS package_files CMAKE_RUNTIME_OUTPUT_DIRECTORY)
  cmake_path(GET path FILENAME name)
  file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
endforeach()

install(TARGETS octavo_python LIBRARY DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
