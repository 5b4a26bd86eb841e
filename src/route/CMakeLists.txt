tacet_library(route tacet_fabric)
target_compile_options(tacet_route PRIVATE -ftree-vectorize) # -O3 would fuse the loops back into scalar code
