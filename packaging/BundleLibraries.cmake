# Copies the shared libraries whose names change from one distribution to the next. The C and C++ runtimes and
# OpenSSL 3 are on every system, which also keeps them patched.
file(GET_RUNTIME_DEPENDENCIES MODULES ${dynamic_files} RESOLVED_DEPENDENCIES_VAR libraries
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|ssl|crypto)\\.so")
file(INSTALL ${libraries} DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/crashlab/runtime" FOLLOW_SYMLINK_CHAIN)

# The licences of those, and of what is linked statically, go with them. Packages are made on Debian.
list(TRANSFORM libraries REPLACE ".*/" "*/")
execute_process(COMMAND dpkg-query --search ${libraries} */libc.a */libcrypto.a */libarchive.a */CLI/CLI.hpp
    OUTPUT_VARIABLE owners ERROR_QUIET)
string(REGEX REPLACE ":[^\n]*\n" ";" owners "${owners}")
foreach(package IN LISTS owners)
    if(EXISTS /usr/share/doc/${package}/copyright)
        file(REAL_PATH /usr/share/doc/${package}/copyright notice)
        file(INSTALL ${notice} DESTINATION "${CMAKE_INSTALL_PREFIX}/share/doc/crashlab/third-party" RENAME ${package})
    endif()
endforeach()
