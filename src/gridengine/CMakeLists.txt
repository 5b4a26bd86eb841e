tacet_library(gridengine tacet_queue)
