tacet_library(cpuview tacet_proc)

# Preloaded into every kind of program, musl's too: so no sanitizer, and no fortified calls.
add_library(tacet-cpus MODULE numbering.c preload/affinity.c preload/callers.c preload/files.c)
set_target_properties(tacet-cpus PROPERTIES C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_compile_options(tacet-cpus PRIVATE -fno-sanitize=all -U_FORTIFY_SOURCE)
target_link_options(tacet-cpus PRIVATE -fno-sanitize=all)
