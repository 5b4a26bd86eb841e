tacet-starter(8)

# NAME

tacet-starter - put tacet's supervisor above Grid Engine's jobs

# SYNOPSIS

*starter_method* @prefix@/bin/tacet-starter

# DESCRIPTION

With this line in a queue's configuration, jobs count the CPUs that they were granted, leave a
report, and can have a hang reported. Limits, signals and exit codes stay the scheduler's. Under
Slurm, the line "optional @prefix@/lib/tacet/lib/spank_tacet.so" in plugstack.conf does the same.

# ENVIRONMENT

*TACET_REPORT*
	A folder, a .json or .html file in whose name %j stands for the job, or off.

*TACET_ON_HANG*, *TACET_HANG_AFTER*
	ignore, report or kill; and the time without progress that makes a hang.

*TACET_CPU_VIEW*
	preload, mounts or off.

# SEE ALSO

*tacet-run*(1), and schedulers.md in @prefix@/share/doc/tacet.
