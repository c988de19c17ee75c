crashlab_add_plugin(command command.cpp)
