crashlab_add_plugin(explore explore.cpp findings.cpp moves.cpp names.cpp search.cpp story.cpp)
