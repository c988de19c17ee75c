add_crashlab_test(conforms plugins check $<TARGET_FILE:plugin-@NAME@> --open-box)
add_crashlab_test(runs-a-trial test ${PROJECT_SOURCE_DIR}/scenario.toml --backend @NAME@)
