find_package(Catch2 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS unit/*_test.cpp)
set(explore ${PROJECT_SOURCE_DIR}/plugins/workflows/explore)
add_executable(crashlab-unit-tests unit/main.cpp ${sources} ${explore}/moves.cpp ${explore}/names.cpp)
target_sources(crashlab-unit-tests PRIVATE ${PROJECT_SOURCE_DIR}/plugins/workflows/contracts/decide.cpp)
target_include_directories(crashlab-unit-tests PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(crashlab-unit-tests PRIVATE Catch2::Catch2 Crashlab::backend-kit
    $<TARGET_NAME_IF_EXISTS:crashlab-core>)
target_link_libraries(crashlab-unit-tests PRIVATE crashlab-ssh-streams)
# Compiling these takes far longer than running them.
target_compile_options(crashlab-unit-tests PRIVATE -O0)

add_dependencies(crashlab-unit-tests
    plugin-file plugin-exit plugin-output plugin-within-budget plugin-protected-unchanged plugin-agent-succeeds
    plugin-effects plugin-calls plugin-network plugin-order plugin-retry-after plugin-secret)
set_source_files_properties(unit/assertions_test.cpp PROPERTIES
    COMPILE_DEFINITIONS CRASHLAB_BUILT_PLUGINS="$<TARGET_FILE_DIR:plugin-file>")
