crashlab_add_static_program(crashlab-launcher
    launcher/cgroup.cpp launcher/init.cpp launcher/main.cpp launcher/mount.cpp launcher/network.cpp
    launcher/proc.cpp launcher/root.cpp launcher/system_view.cpp launcher/user.cpp launcher/warm.cpp)
target_include_directories(crashlab-launcher PRIVATE .)

crashlab_add_plugin(native cgroup.cpp hierarchy.cpp identity.cpp launch.cpp limits.cpp native.cpp refusal.cpp)
add_dependencies(plugin-native crashlab-launcher)
