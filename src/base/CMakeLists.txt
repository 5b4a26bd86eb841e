tacet_library(base PkgConfig::GLIB Threads::Threads)
