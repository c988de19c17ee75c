# The three kinds of agent that iops-crashlab knows. Two of them share the crashlab_tools module.
crashlab_add_plugin(python_tools python_tools.cpp)
crashlab_embed(plugin-python_tools tools_module ${CMAKE_CURRENT_SOURCE_DIR}/crashlab_tools.py)
crashlab_embed(plugin-python_tools start_script ${CMAKE_CURRENT_SOURCE_DIR}/start.py)

crashlab_add_plugin(reference reference.cpp)
crashlab_embed(plugin-reference tools_module ${CMAKE_CURRENT_SOURCE_DIR}/crashlab_tools.py)
crashlab_embed(plugin-reference reference_script ${CMAKE_CURRENT_SOURCE_DIR}/reference.py)

crashlab_add_plugin(isolated_command isolated_command.cpp)
