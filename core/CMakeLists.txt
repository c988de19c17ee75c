add_subdirectory(guest)

pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)
find_package(tomlplusplus REQUIRED)
find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS base/*.cpp conformance/*.cpp command/*.cpp evidence/*.cpp gateway/*.cpp loader/*.cpp scenario/*.cpp
    suite/*.cpp trial/*.cpp)
add_library(crashlab-core STATIC ${sources} guest/proc.cpp)
target_include_directories(crashlab-core PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(crashlab-core PUBLIC CRASHLAB_VERSION="${PROJECT_VERSION}")
target_link_libraries(crashlab-core
    PUBLIC Crashlab::sdk Threads::Threads
    PRIVATE Boost::url OpenSSL::SSL PkgConfig::RE2 tomlplusplus::tomlplusplus ${CMAKE_DL_LIBS})
crashlab_embed(crashlab-core scenario_schema ${CMAKE_CURRENT_SOURCE_DIR}/scenario/scenario.schema.json)
crashlab_embed(crashlab-core answers_schema ${CMAKE_CURRENT_SOURCE_DIR}/loader/answers.schema.json)
crashlab_embed(crashlab-core bytecode_script ${CMAKE_CURRENT_SOURCE_DIR}/trial/bytecode.py)
crashlab_embed(crashlab-core template_script ${CMAKE_CURRENT_SOURCE_DIR}/trial/template.py)

file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(crashlab ${sources})
target_link_libraries(crashlab PRIVATE crashlab-core CLI11::CLI11)
set_target_properties(crashlab PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
