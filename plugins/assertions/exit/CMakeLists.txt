crashlab_add_plugin(exit exit.cpp)
