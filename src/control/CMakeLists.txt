pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET GLOBAL libedit)
tacet_library(control tacet_base PkgConfig::JANSSON PkgConfig::EDIT)
