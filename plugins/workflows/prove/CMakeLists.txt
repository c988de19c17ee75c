pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)

crashlab_add_plugin(prove
    app_files.cpp canonical.cpp checks.cpp derive.cpp derive_node.cpp derive_python.cpp derive_store.cpp instance.cpp
    matching.cpp proof.cpp prove.cpp recipe.cpp report.cpp secrets.cpp spec.cpp steps.cpp transcript.cpp)
crashlab_embed(plugin-prove spec_schema ${CMAKE_CURRENT_SOURCE_DIR}/spec.schema.json)
crashlab_embed(plugin-prove recipe_schema ${CMAKE_CURRENT_SOURCE_DIR}/recipe.schema.json)
crashlab_embed(plugin-prove launch_script ${CMAKE_CURRENT_SOURCE_DIR}/launch.sh)
target_link_libraries(plugin-prove PRIVATE Boost::url PkgConfig::RE2)
