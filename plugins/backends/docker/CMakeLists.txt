add_library(container-engine OBJECT
    attachment.cpp container.cpp dockerfile.cpp endpoint.cpp engine.cpp hardening.cpp images.cpp layers.cpp
    provider.cpp reclaim.cpp)
target_link_libraries(container-engine PUBLIC Crashlab::backend-kit)
set_target_properties(container-engine PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

foreach(id IN ITEMS docker podman)
    crashlab_add_plugin(${id} plugin.cpp)
    target_link_libraries(plugin-${id} PRIVATE container-engine)
endforeach()
