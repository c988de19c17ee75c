crashlab_add_plugin(agent-succeeds agent_succeeds.cpp)
