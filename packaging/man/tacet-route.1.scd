tacet-route(1)

# NAME

tacet-route - route an InfiniBand topology with no fabric

# SYNOPSIS

*tacet route* _FILE_ [_OPTION_...]

# DESCRIPTION

Reads the output of *ibnetdiscover*(8), routes it as *tacet-sm*(8) would, and reports reachability,
credit loops, stretch, the busiest links and effective bandwidth. It also shows what a fault or an
expansion would move, audits another manager's tables, and writes files for OpenSM and Slurm.

# OPTIONS

@list bin/tacet route --help

# SEE ALSO

*tacet*(1), *tacet-sm*(8), and offline-routing.md in @prefix@/share/doc/tacet.
