pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)

crashlab_add_plugin(preflight
    activity.cpp conflicts.cpp inference.cpp kernel.cpp manifest.cpp places.cpp preflight.cpp teardown.cpp testbed.cpp)
target_link_libraries(plugin-preflight PRIVATE OpenSSL::Crypto PkgConfig::RE2 Threads::Threads)
crashlab_embed(plugin-preflight bindings_schema ${CMAKE_CURRENT_SOURCE_DIR}/bindings.schema.json)
