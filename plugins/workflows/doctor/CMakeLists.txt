crashlab_add_static_program(crashlab-probe probe_program.cpp)
target_link_options(crashlab-probe PRIVATE LINKER:--gc-sections,--strip-all)

crashlab_add_plugin(doctor doctor.cpp probes.cpp)
target_link_libraries(plugin-doctor PRIVATE Threads::Threads)
add_dependencies(plugin-doctor crashlab-probe)
