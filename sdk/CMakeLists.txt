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
