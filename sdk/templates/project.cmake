cmake_minimum_required(VERSION 3.25)
project(@NAME@ VERSION 0.1.0 LANGUAGES CXX)

# The hint is the Crash Lab that wrote this. CMAKE_PREFIX_PATH wins over it, and the one on the PATH stands in for it.
find_package(Crashlab 0.1 REQUIRED HINTS "@PREFIX@")
crashlab_add_plugin(@NAME@ plugin.cpp)

enable_testing()
function(add_crashlab_test name)
    add_test(NAME ${name} COMMAND Crashlab::crashlab ${ARGN} --plugin-dir $<TARGET_FILE_DIR:plugin-@NAME@> --format text)
endfunction()

