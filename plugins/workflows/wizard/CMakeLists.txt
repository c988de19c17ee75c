crashlab_add_plugin(wizard terminal.cpp wizard.cpp)
