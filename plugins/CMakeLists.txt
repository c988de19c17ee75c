set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/crashlab/plugins)

file(GLOB projects CONFIGURE_DEPENDS */*/CMakeLists.txt)
foreach(project IN LISTS projects)
    cmake_path(GET project PARENT_PATH directory)
    add_subdirectory(${directory})
endforeach()

add_custom_target(check-plugin-includes ALL
    COMMAND ${CMAKE_COMMAND} -DPLUGINS=${CMAKE_CURRENT_SOURCE_DIR} -P ${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake
    COMMENT "Checking that plugins include only the SDK")
