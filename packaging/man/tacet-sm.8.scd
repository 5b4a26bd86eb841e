tacet-sm(8)

# NAME

tacet-sm - InfiniBand subnet manager, administrator and performance manager

# SYNOPSIS

*tacet-sm* [_FLAG_...]

# DESCRIPTION

tacet-sm discovers a fabric, numbers and routes it, brings its links up, answers its hosts' queries
and keeps it that way. It takes the flags and files of *opensm*(8), and runs in the foreground.
Stop OpenSM on the same port first. *tacet-fabric*(1) asks and instructs the running manager.

It has been tested on simulators alone. Read first-contact.md in @prefix@/share/doc/tacet before
running it on a real fabric.

# FLAGS

A long flag takes one dash or two, and any unique prefix. Flags override the file.

@list bin/tacet-sm --help

# SETTINGS

The file opensm.conf has a key and a value on each line. These keys work, and are shown with their
defaults; OpenSM's and NVIDIA's others are accepted.

@list helpers/describe-manager keys

# SIGNALS

*SIGHUP*
	Reads every file of settings again, and applies all of them or none.

*SIGUSR1*
	Reopens the log.

*SIGTERM*, *SIGINT*
	Hands the fabric to a standby, if there is one, and exits.

# ENVIRONMENT

*OSM_CACHE_DIR*
	Holds the state files; /var/cache/opensm by default.

*OSM_TMP_DIR*
	Holds the dump files, unless dump_files_dir is set.

*TACET_RUN_DIR*
	Holds the console's socket; /run/tacet by default. Each manager on a host needs its own.

# EXIT STATUS

0 after a clean stop, 2 for a bad flag, and 1 for any other failure.

# SEE ALSO

*tacet*(1), *tacet-fabric*(1), *tacet-route*(1)
