crashlab_add_plugin(junit junit.cpp)
