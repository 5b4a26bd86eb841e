tacet-run(1)

# NAME

tacet-run - run a command on CPUs of its own, within limits

# SYNOPSIS

*tacet run* [_OPTION_...] [--] _COMMAND_ [_ARGUMENT_...]

# DESCRIPTION

Runs one command, shows it only the CPUs that it was granted, holds it to its limits, ends whatever
it leaves running, and reports what it used. It needs no daemon and no privilege.

# OPTIONS

@list bin/tacet run --help

# EXIT STATUS

The command's, or 128 plus the signal that ended it. 124 at a time limit or a hang, 137 at the
memory limit, 125 for a bad option, and 126 or 127 if the command cannot be run or found.

# SEE ALSO

*tacet*(1), *tacet-stacks*(1), and jobs.md, cpus.md and accounting.md in @prefix@/share/doc/tacet.
