crashlab_add_plugin(codex codex.cpp sandbox.cpp)
