add_crashlab_test(conforms plugins check $<TARGET_FILE:plugin-@NAME@>)
add_crashlab_test(passes test ${PROJECT_SOURCE_DIR}/passes.toml)
add_crashlab_test(fails test ${PROJECT_SOURCE_DIR}/fails.toml)
set_tests_properties(fails PROPERTIES PASS_REGULAR_EXPRESSION "happened: the answer has no \"status\"")
