# The program finds its parts from its own path, so an installed tree has the layout of the build tree, whatever the
# distribution's, and can be moved.

function(list_targets directory result)
    get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
    get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
    foreach(child IN LISTS children)
        list_targets(${child} more)
        list(APPEND targets ${more})
    endforeach()
    set(${result} ${targets} PARENT_SCOPE)
endfunction()

# Whatever is built into bin/ or lib/ is installed. It is copied as a plain file: for install(TARGETS), CMake would pad
# the search path with an empty entry, which stands for the working directory.
list_targets(${PROJECT_SOURCE_DIR} targets)
foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "EXECUTABLE")
        get_target_property(directory ${target} RUNTIME_OUTPUT_DIRECTORY)
    elseif(type STREQUAL "MODULE_LIBRARY")
        get_target_property(directory ${target} LIBRARY_OUTPUT_DIRECTORY)
    else()
        continue()
    endif()
    cmake_path(RELATIVE_PATH directory BASE_DIRECTORY ${PROJECT_BINARY_DIR})
    if(NOT directory MATCHES "^(bin|lib)(/|$)")
        continue()
    endif()
    install(PROGRAMS $<TARGET_FILE:${target}> DESTINATION ${directory})

    get_target_property(link_options ${target} LINK_OPTIONS)
    if(NOT "-static" IN_LIST link_options)
        list(APPEND dynamic_files $<TARGET_FILE:${target}>)
        file(RELATIVE_PATH bundle /${directory} /lib/crashlab/runtime)
        set_target_properties(${target} PROPERTIES BUILD_RPATH "$ORIGIN/${bundle}")
        # Unlike DT_RUNPATH, DT_RPATH also serves the bundled libraries' own dependencies.
        target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
    endif()
endforeach()
install(CODE "set(dynamic_files \"${dynamic_files}\")")
install(SCRIPT BundleLibraries.cmake)

install(DIRECTORY ${PROJECT_BINARY_DIR}/share/crashlab DESTINATION share USE_SOURCE_PERMISSIONS
    PATTERN __pycache__ EXCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/README.md DESTINATION share/doc/crashlab)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/crashlab)

# Each library in sdk/ is exported, crashlab-NAME as Crashlab::NAME.
list_targets(${PROJECT_SOURCE_DIR}/sdk targets)
foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type MATCHES "^(INTERFACE|STATIC)_LIBRARY$")
        string(REGEX REPLACE "^crashlab-" "" name ${target})
        set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
        install(TARGETS ${target} EXPORT CrashlabTargets ARCHIVE DESTINATION lib/crashlab)
    endif()
endforeach()
install(EXPORT CrashlabTargets NAMESPACE Crashlab:: DESTINATION lib/cmake/Crashlab)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/sdk/include/ DESTINATION include)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/sdk/cmake/ DESTINATION lib/cmake/Crashlab)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(CrashlabConfigVersion.cmake COMPATIBILITY SameMinorVersion)
file(CONFIGURE OUTPUT CrashlabBuiltWith.cmake CONTENT "set(Crashlab_BOOST_VERSION ${Boost_VERSION})\n")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/CrashlabConfigVersion.cmake ${CMAKE_CURRENT_BINARY_DIR}/CrashlabBuiltWith.cmake
    DESTINATION lib/cmake/Crashlab)
configure_file(crashlab.pc.in crashlab.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/crashlab.pc DESTINATION lib/pkgconfig)

foreach(file IN ITEMS crashlab install)
    configure_file(apparmor/${file} ${PROJECT_BINARY_DIR}/share/crashlab/apparmor/${file} COPYONLY)
endforeach()

install(CODE "set(program \"$<TARGET_FILE:crashlab>\")\nset(scratch \"${CMAKE_CURRENT_BINARY_DIR}\")")
install(SCRIPT GenerateFiles.cmake)
install(FILES completion/crashlab.bash DESTINATION share/bash-completion/completions RENAME crashlab)
install(FILES completion/crashlab.fish DESTINATION share/fish/vendor_completions.d)
# Debian's zsh looks in the second under /usr.
foreach(directory IN ITEMS site-functions vendor-completions)
    install(FILES completion/crashlab.zsh DESTINATION share/zsh/${directory} RENAME _crashlab)
endforeach()

include(Packages.cmake)
