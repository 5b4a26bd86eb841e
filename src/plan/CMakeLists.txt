tacet_library(plan tacet_route tacet_policy)
