tacet_library(service tacet_sm tacet_control)
file(GLOB page CONFIGURE_DEPENDS page/*)
set_source_files_properties(site.c PROPERTIES OBJECT_DEPENDS "${page}"
  COMPILE_DEFINITIONS PAGE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/page/")
