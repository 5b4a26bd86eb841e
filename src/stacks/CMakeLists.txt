pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET GLOBAL libdw libelf)
# The C++ runtime is there for its demangler.
tacet_library(stacks tacet_proc PkgConfig::LIBDW PkgConfig::JANSSON -l:libstdc++.so.6)
