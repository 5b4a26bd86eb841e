tacet_library(sm tacet_sa tacet_control)
target_compile_definitions(tacet_sm PUBLIC OPENSM_DIR="${TACET_OPENSM_DIR}")
