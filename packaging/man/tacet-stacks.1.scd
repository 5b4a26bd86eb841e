tacet-stacks(1)

# NAME

tacet-stacks - say where a job's threads are, and whether they are stuck

# SYNOPSIS

*tacet stacks* [_OPTION_...] _PID_...

*tacet stacks* *--merge* [_FILE_...]

# DESCRIPTION

Samples the stack of every thread of the processes and their descendants, and says which spin, which
are blocked and which progress. Ranks with the same stacks are shown together.

# OPTIONS

@list bin/tacet stacks --help

# SEE ALSO

*tacet*(1), *tacet-run*(1), and hung-jobs.md in @prefix@/share/doc/tacet.
