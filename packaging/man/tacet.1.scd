tacet(1)

# NAME

tacet - control an HPC cluster's fabric and jobs

# SYNOPSIS

*tacet* _COMMAND_ [_ARGUMENT_...]

*tacet* *--help* | *--version*

# DESCRIPTION

tacet is an InfiniBand subnet manager, a job supervisor, a queue for one node and a diagnoser of
hung jobs. The fabric side and the job side install apart. Every command that reports something
takes *--json*.

# COMMANDS

@list bin/tacet --help

# ENVIRONMENT

*TACET_RUN_DIR*
	Holds the sockets: /run/tacet for root, and $XDG_RUNTIME_DIR/tacet for others.

*TACET_STATE_DIR*
	Holds the queue's jobs: /var/lib/tacet for root, and ~/.local/state/tacet for others.

# EXIT STATUS

127 if the command's side is not installed, 2 for an unknown command, and otherwise the command's.

# SEE ALSO

*tacet-sm*(8), *tacet-fabric*(1), *tacet-route*(1), *tacet-run*(1), *tacet-stacks*(1),
*tacet-queue*(1), *tacet-execd*(8), *tacet-starter*(8), and the manual in @prefix@/share/doc/tacet.
