# The manual and the schema come from the program and its own plugins, so they cannot drift from them.
function(install_output_of verb directory name)
    execute_process(COMMAND ${CMAKE_COMMAND} -E env --unset=CRASHLAB_PLUGIN_PATH ${program} ${verb}
        OUTPUT_FILE ${scratch}/${name} COMMAND_ERROR_IS_FATAL ANY)
    file(INSTALL ${scratch}/${name} DESTINATION "${CMAKE_INSTALL_PREFIX}/${directory}"
        FILE_PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
    file(REMOVE ${scratch}/${name})
    set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} PARENT_SCOPE)
endfunction()

install_output_of(__manual share/man/man1 crashlab.1)
install_output_of(schema share/crashlab scenario.schema.json)
