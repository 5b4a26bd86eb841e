pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET GLOBAL libedit)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET GLOBAL libsystemd)
tacet_library(control tacet_base PkgConfig::JANSSON PkgConfig::EDIT PkgConfig::SYSTEMD)
