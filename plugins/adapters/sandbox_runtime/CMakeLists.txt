crashlab_add_plugin(sandbox-runtime sandbox_runtime.cpp)
