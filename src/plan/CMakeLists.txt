tacet_library(plan tacet_route)
