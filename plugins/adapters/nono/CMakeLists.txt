crashlab_add_plugin(nono nono.cpp)
