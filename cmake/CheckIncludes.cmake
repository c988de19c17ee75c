# Fails when a plugin includes anything of the project's but the SDK and its own files.
file(GLOB_RECURSE sources ${PLUGINS}/*.cpp ${PLUGINS}/*.hpp)
foreach(source IN LISTS sources)
    file(STRINGS ${source} reaching REGEX "^[ \t]*#[ \t]*include[ \t]*[\"<](/|core/|plugins/|[^\">]*\\.\\./)")
    if(reaching)
        message(FATAL_ERROR "${source} reaches outside its plugin and the SDK: ${reaching}")
    endif()
endforeach()
