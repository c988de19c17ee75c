crashlab_add_plugin(output output.cpp)
