crashlab_add_static_program(crashlab-pod pod/greeting.cpp pod/main.cpp pod/network.cpp pod/settle.cpp)
target_include_directories(crashlab-pod PRIVATE .)
# Each pod is sent a copy.
target_link_options(crashlab-pod PRIVATE -s)

crashlab_add_plugin(kubernetes
    api.cpp cargo.cpp fence.cpp kubernetes.cpp manifest.cpp pod.cpp pod_watch.cpp proxy.cpp room.cpp runs.cpp tunnel.cpp)
target_link_libraries(plugin-kubernetes PRIVATE Crashlab::backend-kit)
add_dependencies(plugin-kubernetes crashlab-pod)
