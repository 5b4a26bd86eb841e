pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET GLOBAL libzstd)
tacet_library(sm PkgConfig::ZSTD tacet_sa tacet_perf tacet_report)
target_compile_definitions(tacet_sm PUBLIC OPENSM_DIR="${TACET_OPENSM_DIR}")
