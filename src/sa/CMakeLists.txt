tacet_library(sa tacet_plan tacet_transport)
