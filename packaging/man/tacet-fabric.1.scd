tacet-fabric(1)

# NAME

tacet-fabric - ask or instruct the running subnet manager

# SYNOPSIS

*tacet fabric* _COMMAND_ [_ARGUMENT_...] [*--json*]

*tacet fabric console*

# DESCRIPTION

Sends one command to *tacet-sm*(8), or opens a console on it. Anyone may ask; only root and the
manager's own user may change anything. The socket is in *TACET_RUN_DIR*, or else in /run/tacet.

# COMMANDS

@list helpers/describe-manager commands

# EXIT STATUS

0 if the command succeeded, and otherwise not 0.

# SEE ALSO

*tacet*(1), *tacet-sm*(8), and operating.md in @prefix@/share/doc/tacet.
