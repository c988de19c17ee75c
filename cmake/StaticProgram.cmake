# Programs that run inside a box, or build one, are static: they need nothing from it and start at once.
find_library(CRASHLAB_STATIC_JSON libboost_json.a HINTS ${Boost_LIBRARY_DIRS} REQUIRED)
find_library(CRASHLAB_STATIC_CONTAINER libboost_container.a HINTS ${Boost_LIBRARY_DIRS} REQUIRED)

function(crashlab_add_static_program name)
    add_executable(${name} ${ARGN})
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/sdk/include)
    target_link_libraries(${name} PRIVATE Boost::headers ${CRASHLAB_STATIC_JSON} ${CRASHLAB_STATIC_CONTAINER})
    target_link_options(${name} PRIVATE -static)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/crashlab)
endfunction()
