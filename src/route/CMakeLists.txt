tacet_library(route tacet_fabric)
target_compile_options(tacet_route PRIVATE -O3) # for the vectoriser
