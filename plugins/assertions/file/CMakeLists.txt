crashlab_add_plugin(file file.cpp)
