crashlab_add_plugin(iops
    actions.cpp agent.cpp assertion.cpp contracts.cpp document.cpp event_log.cpp measurements.cpp negotiation.cpp
    plugin.cpp predicates.cpp result_reader.cpp result_writer.cpp snapshots.cpp strict_json.cpp timestamp.cpp
    translation.cpp trial_view.cpp)
foreach(name definitions agent event result scenario)
    crashlab_embed(plugin-iops ${name}_schema ${CMAKE_CURRENT_SOURCE_DIR}/schemas/${name}.json)
endforeach()
