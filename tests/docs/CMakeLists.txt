# The manual is tested as a user meets it: through the command and the shared library.

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

add_executable(docs_models models.cc)
target_compile_options(docs_models PRIVATE -O0)
target_link_libraries(docs_models PRIVATE octavo::octavo)
add_dependencies(docs_models octavo_command)

set(headers "$<JOIN:$<TARGET_PROPERTY:octavo::octavo,INTERFACE_INCLUDE_DIRECTORIES>, -I>")
set(environment
  "DOCS_COMMAND=$<TARGET_FILE:octavo_command>"
  "DOCS_MODELS=$<TARGET_FILE:docs_models>"
  "DOCS_LIBRARY=$<TARGET_LINKER_FILE:octavo::octavo>"
  "DOCS_COMPILER=${CMAKE_CXX_COMPILER} ${CMAKE_CXX_FLAGS} ${CMAKE_CXX20_STANDARD_COMPILE_OPTION} -I${headers}")
foreach(name cpp shell reference)
  add_test(NAME docs_${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(docs_${name} PROPERTIES ENVIRONMENT "${environment}")
endforeach()
