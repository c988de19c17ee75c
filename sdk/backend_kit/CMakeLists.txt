# What backends with no view of the host's files share.
pkg_check_modules(LibArchive REQUIRED IMPORTED_TARGET libarchive)

add_library(crashlab-backend-kit STATIC archive.cpp box_content.cpp http_client.cpp)
add_library(Crashlab::backend-kit ALIAS crashlab-backend-kit)
target_link_libraries(crashlab-backend-kit PUBLIC Crashlab::sdk OpenSSL::Crypto PkgConfig::LibArchive Threads::Threads)
set_target_properties(crashlab-backend-kit PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
