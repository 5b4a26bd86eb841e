pkg_check_modules(UMAD REQUIRED IMPORTED_TARGET GLOBAL libibumad)
tacet_library(transport tacet_base tacet_wire PkgConfig::UMAD)
