pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)
find_library(CRASHLAB_STATIC_CRYPTO libcrypto.a REQUIRED)

# Compiling a filter takes longer than making a box, so it is done here and not in each trial.
add_executable(crashlab-make-filters make_filters.cpp)
target_include_directories(crashlab-make-filters PRIVATE ${PROJECT_SOURCE_DIR}/sdk/include)
target_link_libraries(crashlab-make-filters PRIVATE PkgConfig::SECCOMP)
add_custom_command(OUTPUT filter_programs.cpp COMMAND crashlab-make-filters filter_programs.cpp
                   DEPENDS crashlab-make-filters)

# What confines a process, whether the supervisor starts it or a template forks it.
add_library(crashlab-confinement OBJECT launch.cpp seccomp.cpp ${CMAKE_CURRENT_BINARY_DIR}/filter_programs.cpp)
target_include_directories(crashlab-confinement PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/sdk/include)
target_link_libraries(crashlab-confinement PUBLIC Boost::headers)

# The agent's Python loads this, and may bring a C++ library of its own.
add_library(crashlab-forks MODULE forks.cpp)
target_link_libraries(crashlab-forks PRIVATE crashlab-confinement)
target_link_options(crashlab-forks PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)
set_target_properties(crashlab-forks PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/crashlab)
set_target_properties(crashlab-confinement crashlab-forks PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

crashlab_add_static_program(crashlab-guest
    adoption.cpp channel.cpp controls.cpp directory_log.cpp files.cpp inventory.cpp limits.cpp listeners.cpp loop.cpp
    main.cpp proc.cpp processes.cpp search.cpp streams.cpp supervisor.cpp trapped_call.cpp
    traps.cpp tree.cpp usage.cpp watch.cpp)
target_include_directories(crashlab-guest PRIVATE ${PROJECT_SOURCE_DIR} ${OPENSSL_INCLUDE_DIR})
target_link_libraries(crashlab-guest PRIVATE crashlab-confinement ${CRASHLAB_STATIC_CRYPTO})
add_dependencies(crashlab-guest crashlab-forks)
