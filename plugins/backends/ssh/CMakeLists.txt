add_library(crashlab-ssh-streams OBJECT multiplexer.cpp)
add_library(crashlab-ssh-connection OBJECT connection.cpp lease_directory.cpp)
target_link_libraries(crashlab-ssh-streams PUBLIC Crashlab::sdk)
target_link_libraries(crashlab-ssh-connection PUBLIC Crashlab::sdk OpenSSL::Crypto Threads::Threads)
set_target_properties(crashlab-ssh-streams crashlab-ssh-connection PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

# The native backend is linked in whole, and is reached only through the plugin ABI.
crashlab_add_static_program(crashlab-remote
    remote/main.cpp remote/parcel_cache.cpp remote/server.cpp remote/unpack.cpp
    $<TARGET_OBJECTS:crashlab-ssh-streams> $<TARGET_OBJECTS:plugin-native>)
target_include_directories(crashlab-remote PRIVATE .)
target_include_directories(crashlab-remote SYSTEM PRIVATE ${CRASHLAB_ARCHIVE_HEADERS} ${OPENSSL_INCLUDE_DIR})
target_link_libraries(crashlab-remote PRIVATE ${CRASHLAB_STATIC_ARCHIVE} ${CRASHLAB_STATIC_CRYPTO})
add_dependencies(crashlab-remote plugin-native)

add_executable(crashlab-lease holder.cpp)
target_link_libraries(crashlab-lease PRIVATE crashlab-ssh-connection crashlab-ssh-streams)
set_target_properties(crashlab-lease PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/crashlab BUILD_RPATH "$ORIGIN/runtime")
target_link_options(crashlab-lease PRIVATE LINKER:--disable-new-dtags)

crashlab_add_plugin(ssh cargo.cpp hosts.cpp ssh.cpp)
target_link_libraries(plugin-ssh PRIVATE crashlab-ssh-connection crashlab-ssh-streams Crashlab::backend-kit)
add_dependencies(plugin-ssh crashlab-remote)

crashlab_add_plugin(lease lease.cpp)
target_link_libraries(plugin-lease PRIVATE crashlab-ssh-connection crashlab-ssh-streams)
add_dependencies(plugin-lease crashlab-lease crashlab-remote)
