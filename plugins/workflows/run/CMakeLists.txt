crashlab_add_plugin(run downloads.cpp run.cpp working_tree.cpp)
