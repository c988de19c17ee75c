add_crashlab_test(conforms plugins check $<TARGET_FILE:plugin-@NAME@>)
add_crashlab_test(starts-the-agent test ${PROJECT_SOURCE_DIR}/scenario.toml)
