# The assertions over calls and effects, which share their ways of reading fields.
add_library(ledger-assertions STATIC counting.cpp encodings.cpp fields.cpp number.cpp)
target_link_libraries(ledger-assertions PUBLIC Crashlab::sdk)
set_target_properties(ledger-assertions PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

foreach(id IN ITEMS effects calls network order retry-after secret)
    string(REPLACE - _ source ${id})
    crashlab_add_plugin(${id} ${source}.cpp)
    target_link_libraries(plugin-${id} PRIVATE ledger-assertions)
endforeach()
