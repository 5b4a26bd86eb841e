tacet_library(wire)
