tacet-queue(1)

# NAME

tacet-queue - this machine's job queue, with Grid Engine's commands

# SYNOPSIS

*tacet qsub* [*--json*] [_OPTION_...] [_SCRIPT_ | _COMMAND_] [_ARGUMENT_...]

*tacet* *qstat* | *qdel* | *qacct* | *qhold* | *qrls* | *qalter* | *qmod* | *qconf* | *qhost* ...

*tacet queue* *status* [*--json*] | *stop*

# DESCRIPTION

The commands take Grid Engine's options, and each prints its own with *-help*. The first one starts
the user's own *tacet-execd*(8), unless that runs as a system service. With @prefix@/lib/tacet/bin/sge
in *PATH*, they answer to their bare names.

# OPTIONS OF QSUB AND QALTER

@list bin/tacet qsub -help

# SEE ALSO

*tacet*(1), *tacet-run*(1), *tacet-execd*(8), and queue.md in @prefix@/share/doc/tacet.
