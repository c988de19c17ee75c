pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)
find_library(CRASHLAB_STATIC_CRYPTO libcrypto.a REQUIRED)

# Compiling a filter takes longer than making a box, so it is done here and not in each trial.
add_executable(crashlab-make-filters make_filters.cpp)
target_include_directories(crashlab-make-filters PRIVATE ${PROJECT_SOURCE_DIR}/sdk/include)
target_link_libraries(crashlab-make-filters PRIVATE PkgConfig::SECCOMP)
add_custom_command(OUTPUT filter_programs.cpp COMMAND crashlab-make-filters filter_programs.cpp
                   DEPENDS crashlab-make-filters)

crashlab_add_static_program(crashlab-guest
    channel.cpp controls.cpp directory_log.cpp files.cpp inventory.cpp launch.cpp limits.cpp listeners.cpp loop.cpp
    main.cpp proc.cpp processes.cpp search.cpp seccomp.cpp streams.cpp supervisor.cpp trapped_call.cpp
    traps.cpp tree.cpp usage.cpp watch.cpp ${CMAKE_CURRENT_BINARY_DIR}/filter_programs.cpp)
target_include_directories(crashlab-guest PRIVATE ${PROJECT_SOURCE_DIR} ${OPENSSL_INCLUDE_DIR})
target_link_libraries(crashlab-guest PRIVATE ${CRASHLAB_STATIC_CRYPTO})
