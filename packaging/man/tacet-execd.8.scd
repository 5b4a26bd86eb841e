tacet-execd(8)

# NAME

tacet-execd - the job queue of one machine

# SYNOPSIS

*tacet-execd* [_OPTION_...]

# DESCRIPTION

Keeps the jobs of *tacet-queue*(1) on disk, and starts each under the supervisor when there is room.
It can be stopped, killed or upgraded at any time: running jobs go on, and the next daemon adopts
them.

As the service tacet-execd it serves every user, and takes more options from *OPTIONS* in
/etc/default/tacet-execd. Their jobs run in the service tacet-jobs, and stopping that ends them.

# OPTIONS

@list bin/tacet-execd --help

# SEE ALSO

*tacet*(1), *tacet-queue*(1), and queue-daemon.md in @prefix@/share/doc/tacet.
