# Copies the shared libraries whose names change from one distribution to the next. The C and C++ runtimes and
# OpenSSL 3 are on every system, which also keeps them patched.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${program} MODULES ${plugins} RESOLVED_DEPENDENCIES_VAR libraries
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|ssl|crypto)\\.so")
file(INSTALL ${libraries} DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/crashlab/runtime" FOLLOW_SYMLINK_CHAIN)
