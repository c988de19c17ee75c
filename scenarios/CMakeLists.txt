# The program finds the built-in scenarios in share/, next to its own bin/.
set(destination ${PROJECT_BINARY_DIR}/share/crashlab/scenarios)
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
list(FILTER files EXCLUDE REGEX "CMakeLists.txt|__pycache__")
file(REMOVE_RECURSE ${destination})
foreach(file IN LISTS files)
    configure_file(${file} ${destination}/${file} COPYONLY)
endforeach()
