tacet_library(policy tacet_fabric)
