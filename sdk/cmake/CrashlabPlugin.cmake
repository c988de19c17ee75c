# crashlab_add_plugin(ID SOURCE...) builds ID.so as the target plugin-ID.
function(crashlab_add_plugin id)
    set(target plugin-${id})
    add_library(${target} MODULE ${ARGN})
    target_link_libraries(${target} PRIVATE Crashlab::sdk)
    target_compile_definitions(${target} PRIVATE
        CRASHLAB_PLUGIN_ID="${id}" CRASHLAB_PLUGIN_VERSION="${PROJECT_VERSION}")
    # With no undefined symbols allowed, a plugin cannot lean on anything inside the host.
    target_link_options(${target} PRIVATE
        LINKER:-z,defs "LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map")
    set_target_properties(${target} PROPERTIES
        OUTPUT_NAME ${id} PREFIX "" CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# crashlab_embed(TARGET NAME FILE) puts a text file in "embedded/NAME.hpp" as `embedded::NAME`.
function(crashlab_embed target name file)
    file(READ ${file} content)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(CONFIGURE OUTPUT embedded/${name}.hpp @ONLY CONTENT [[
#pragma once
namespace embedded {
inline constexpr const char* @name@ = R"embedded(@content@)embedded";
}
]])
    target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
