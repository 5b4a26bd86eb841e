pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET GLOBAL sqlite3)
tacet_library(queue tacet_supervise tacet_control tacet_http PkgConfig::SQLITE)
