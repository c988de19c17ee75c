# What backends with no view of the host's files share.

# The shared libarchive would load, and a package would have to bring, 35 MB of libraries for formats other than tar.
find_library(CRASHLAB_STATIC_ARCHIVE libarchive.a REQUIRED)
find_path(CRASHLAB_ARCHIVE_HEADERS archive.h REQUIRED)

add_library(crashlab-backend-kit STATIC archive.cpp box_content.cpp http_client.cpp)
add_library(Crashlab::backend-kit ALIAS crashlab-backend-kit)
target_link_libraries(crashlab-backend-kit PUBLIC Crashlab::sdk OpenSSL::Crypto Threads::Threads
    $<BUILD_INTERFACE:${CRASHLAB_STATIC_ARCHIVE}> $<INSTALL_INTERFACE:archive>)
target_include_directories(crashlab-backend-kit SYSTEM PUBLIC $<BUILD_INTERFACE:${CRASHLAB_ARCHIVE_HEADERS}>)
set_target_properties(crashlab-backend-kit PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
