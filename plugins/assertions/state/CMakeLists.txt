pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)

crashlab_add_plugin(state state.cpp)
target_link_libraries(plugin-state PRIVATE PkgConfig::RE2)
