crashlab_add_plugin(claude-code claude_code.cpp)
