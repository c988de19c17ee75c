# find_package(Crashlab) gives Crashlab::abi (the C headers), Crashlab::sdk (the C++ layer), Crashlab::crashlab (the
# program), crashlab_add_plugin and crashlab_embed.
if(TARGET Crashlab::sdk)
    return()
endif()

include(CMakeFindDependencyMacro)
if(CMAKE_CXX_COMPILER_LOADED)
    find_dependency(Boost 1.81 CONFIG)
endif()

if("backend-kit" IN_LIST Crashlab_FIND_COMPONENTS)
    # It is compiled already, with Boost's types in its interface.
    include(${CMAKE_CURRENT_LIST_DIR}/CrashlabBuiltWith.cmake)
    find_dependency(Boost ${Crashlab_BOOST_VERSION} EXACT CONFIG)
    find_dependency(OpenSSL 3)
    find_dependency(Threads)
endif()

include(${CMAKE_CURRENT_LIST_DIR}/CrashlabTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/CrashlabPlugin.cmake)

add_executable(Crashlab::crashlab IMPORTED)
cmake_path(SET Crashlab_PROGRAM NORMALIZE "${CMAKE_CURRENT_LIST_DIR}/../../../bin/crashlab")
set_target_properties(Crashlab::crashlab PROPERTIES IMPORTED_LOCATION "${Crashlab_PROGRAM}")

if(NOT CMAKE_CXX_COMPILER_LOADED)
    set_target_properties(Crashlab::sdk PROPERTIES INTERFACE_COMPILE_FEATURES "")
    return()
endif()
if(NOT TARGET crashlab-json)
    add_library(crashlab-json STATIC EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/boost_json.cpp)
    target_link_libraries(crashlab-json PUBLIC Boost::headers)
    target_compile_features(crashlab-json PUBLIC cxx_std_20)
    set_target_properties(crashlab-json PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
endif()
target_link_libraries(Crashlab::sdk INTERFACE crashlab-json)
