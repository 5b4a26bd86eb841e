pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET GLOBAL hwloc>=2.1)
tacet_library(proc tacet_base PkgConfig::HWLOC)
