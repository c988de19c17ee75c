crashlab_add_plugin(bubblewrap bubblewrap.cpp)
