add_library(crashlab-sdk INTERFACE)
add_library(Crashlab::sdk ALIAS crashlab-sdk)
target_include_directories(crashlab-sdk INTERFACE include)
target_compile_features(crashlab-sdk INTERFACE cxx_std_20)
target_link_libraries(crashlab-sdk INTERFACE Boost::json)

include(cmake/CrashlabPlugin.cmake)
