# What `cmake --install` and CPack lay out. The wheel takes only the components `runtime` and `python`.

include(CMakePackageConfigHelpers)

install(TARGETS octavo octavo_command EXPORT octavo
  RUNTIME DESTINATION bin COMPONENT runtime
  LIBRARY DESTINATION lib COMPONENT runtime NAMELINK_COMPONENT development)
install(TARGETS ${octavo_modules} LIBRARY DESTINATION lib/octavo COMPONENT runtime)
set_target_properties(octavo octavo_command ${octavo_modules} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

if(static_hdf5)
  install(FILES /usr/share/doc/libhdf5-dev/copyright DESTINATION lib/octavo/licences RENAME libhdf5
    COMPONENT runtime OPTIONAL)
endif()

install(DIRECTORY include/ DESTINATION include COMPONENT development)
install(EXPORT octavo NAMESPACE octavo:: FILE octavo-config.cmake DESTINATION lib/cmake/octavo COMPONENT development)
write_basic_package_version_file(octavo-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/octavo-config-version.cmake DESTINATION lib/cmake/octavo COMPONENT development)

install(FILES README.md CHANGELOG.md DESTINATION share/doc/octavo COMPONENT manual)
install(FILES LICENSE DESTINATION share/doc/octavo RENAME copyright COMPONENT manual)
install(DIRECTORY docs DESTINATION share/doc/octavo COMPONENT manual)

function(octavo_install_completion shell folder name)
  set(script ${PROJECT_BINARY_DIR}/completion.${shell})
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:octavo_command>\" completion ${shell}
                                OUTPUT_FILE \"${script}\" COMMAND_ERROR_IS_FATAL ANY)" COMPONENT manual)
  install(FILES ${script} DESTINATION share/${folder} RENAME ${name} COMPONENT manual)
endfunction()
octavo_install_completion(bash bash-completion/completions octavo)
octavo_install_completion(zsh zsh/vendor-completions _octavo)
octavo_install_completion(fish fish/vendor_completions.d octavo.fish)

if(OCTAVO_SELF_CONTAINED)
  if(OCTAVO_WITH_MPI)
    message(FATAL_ERROR "MPI's library must be that of the host's mpirun, so it cannot be copied: set OCTAVO_WITH_MPI=OFF")
  endif()
  list(TRANSFORM octavo_modules REPLACE ".+" "lib/octavo/$<TARGET_FILE_NAME:\\0>" OUTPUT_VARIABLE module_files)
  install(CODE "
    execute_process(COMMAND_ERROR_IS_FATAL ANY WORKING_DIRECTORY \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\"
      COMMAND \"${PROJECT_SOURCE_DIR}/scripts/copy-libraries\"
      lib/octavo bin/octavo lib/$<TARGET_FILE_NAME:octavo> ${module_files})"
    COMPONENT runtime)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/packages.cmake)
endif()
