tacet_library(fabric tacet_base tacet_wire)
