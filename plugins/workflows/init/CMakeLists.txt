pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)

crashlab_add_plugin(init answers.cpp draft.cpp init.cpp program.cpp routes.cpp)
target_link_libraries(plugin-init PRIVATE Boost::url PkgConfig::RE2)
