pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET GLOBAL libzstd)
tacet_library(sm PkgConfig::ZSTD tacet_sa tacet_perf tacet_report tacet_control)
target_compile_definitions(tacet_sm PUBLIC OPENSM_DIR="${TACET_OPENSM_DIR}")
file(GLOB page CONFIGURE_DEPENDS page/*)
set_source_files_properties(site.c PROPERTIES OBJECT_DEPENDS "${page}"
  COMPILE_DEFINITIONS PAGE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/page/")
