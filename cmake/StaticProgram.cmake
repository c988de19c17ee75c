# Programs that run inside a box, or build one, are static: they need nothing from it and start at once.

# Not every distribution of Boost has static libraries.
add_library(crashlab-static-json STATIC ${PROJECT_SOURCE_DIR}/sdk/cmake/boost_json.cpp)
target_link_libraries(crashlab-static-json PUBLIC Boost::headers)

function(crashlab_add_static_program name)
    add_executable(${name} ${ARGN})
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/sdk/include)
    target_link_libraries(${name} PRIVATE crashlab-static-json)
    target_link_options(${name} PRIVATE -static)
    # A libstdc++ that was built for glibc before 2.34 refers to these weakly, which a static link leaves null.
    foreach(function create join detach once key_create cond_wait cond_signal cond_broadcast cond_destroy)
        target_link_options(${name} PRIVATE LINKER:--undefined=pthread_${function})
    endforeach()
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/crashlab)
endfunction()
