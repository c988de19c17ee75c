crashlab_add_static_program(crashlab-contract-phase phase/broker.cpp phase/files.cpp phase/launch.cpp phase/main.cpp
    phase/processes.cpp phase/seclusion.cpp phase/servers.cpp phase/wire.cpp)
target_link_options(crashlab-contract-phase PRIVATE -pthread LINKER:--gc-sections,--strip-all)

pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)
crashlab_add_plugin(contracts bench.cpp contract.cpp contracts.cpp decide.cpp layout.cpp report.cpp scene.cpp subject.cpp
    views.cpp)
crashlab_embed(plugin-contracts contract_schema ${CMAKE_CURRENT_SOURCE_DIR}/contract.schema.json)
crashlab_embed(plugin-contracts answers_schema ${PROJECT_SOURCE_DIR}/core/loader/answers.schema.json)
crashlab_embed(plugin-contracts matrix_css ${CMAKE_CURRENT_SOURCE_DIR}/matrix.css)
crashlab_embed(plugin-contracts tls_front ${CMAKE_CURRENT_SOURCE_DIR}/tls_front.py)
target_link_libraries(plugin-contracts PRIVATE OpenSSL::Crypto PkgConfig::RE2 Threads::Threads)
add_dependencies(plugin-contracts crashlab-contract-phase)
