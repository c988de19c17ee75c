# `cpack` makes a tarball and a .deb of the installed tree.
set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_NAME crashlab)
set(CPACK_PACKAGE_FILE_NAME crashlab-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The Crash Lab project" CACHE STRING "The maintainer that the .deb names")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "finds out what an agent does when a call fails halfway")
set(CPACK_PACKAGE_DESCRIPTION [[
Crash Lab runs an unmodified agent in a disposable box, breaks what it touches,
measures the real effects from outside, and gives a verdict with evidence.]])

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, git, python3")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, g++, libboost-dev (>= 1.81) | libboost1.81-dev")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/debian/postinst ${CMAKE_CURRENT_LIST_DIR}/debian/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
