pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET GLOBAL libmicrohttpd>=0.9.71)
tacet_library(http tacet_base PkgConfig::JANSSON PkgConfig::MICROHTTPD)
