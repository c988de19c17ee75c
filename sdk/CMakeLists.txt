add_library(crashlab-abi INTERFACE)
add_library(Crashlab::abi ALIAS crashlab-abi)
target_include_directories(crashlab-abi INTERFACE
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)

add_library(crashlab-sdk INTERFACE)
add_library(Crashlab::sdk ALIAS crashlab-sdk)
target_compile_features(crashlab-sdk INTERFACE cxx_std_20)
# CrashlabConfig.cmake gives plugins that are built elsewhere a Boost.JSON of their own.
target_link_libraries(crashlab-sdk INTERFACE crashlab-abi $<BUILD_INTERFACE:Boost::json>)

include(cmake/CrashlabPlugin.cmake)
add_subdirectory(backend_kit)
add_subdirectory(templates)

# A build tree is a package too, so that a plugin can be built against it before anything is installed.
set(package ${PROJECT_BINARY_DIR}/lib/cmake/Crashlab)
file(GLOB files CONFIGURE_DEPENDS cmake/*)
foreach(file IN LISTS files)
    cmake_path(GET file FILENAME name)
    configure_file(${file} ${package}/${name} COPYONLY)
endforeach()
file(CONFIGURE OUTPUT ${package}/CrashlabTargets.cmake @ONLY CONTENT [[
add_library(Crashlab::abi INTERFACE IMPORTED)
target_include_directories(Crashlab::abi INTERFACE "@CMAKE_CURRENT_SOURCE_DIR@/include")
add_library(Crashlab::sdk INTERFACE IMPORTED)
set_target_properties(Crashlab::sdk PROPERTIES INTERFACE_COMPILE_FEATURES cxx_std_20 INTERFACE_LINK_LIBRARIES Crashlab::abi)
]])
include(CMakePackageConfigHelpers)
write_basic_package_version_file(${package}/CrashlabConfigVersion.cmake COMPATIBILITY SameMinorVersion)
