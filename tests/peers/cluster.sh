# shellcheck shell=bash
# What with-gridengine and with-slurm share. Sourcing this starts the script again in private
# network, host-name, mount, IPC and PID namespaces. There it sees loopback only, ignores any
# cluster that the host belongs to, and cannot account or signal a process outside. The packages
# under build/peers appear in /usr, and $root is a scratch folder.
#
#   CLUSTER_KEEP=1   leave that folder behind, for its logs
set -u

readonly node=node1
peers=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../build/peers")

die() {
    echo "${0##*/}: $*" >&2
    exit 125
}

if (($$ != 1)); then
    (($#)) || die "usage: ${0##*/} COMMAND [ARGUMENT...]"
    ((EUID == 0)) || die "must be run as root"
    [[ -e $peers/.unpacked/slurmd ]] || die "run scripts/test --all once, to unpack the peers"
    # unshare does not pass SIGTERM on, so chain parent-death signals instead: however this shell
    # ends, the inner one is told to clean up.
    setpriv --pdeathsig KILL unshare --net --uts --ipc --pid --fork --mount-proc --kill-child=TERM \
        "$BASH" "$0" "$@"
    exit
fi

root=$(mktemp -d -t cluster.XXXXXX) || die "cannot make a folder"
daemons=()

# Jobs that are still running die with the PID namespace.
finish() {
    local pid
    for pid in "${daemons[@]}"; do
        kill -KILL "$pid"
        wait "$pid"
    done 2>/dev/null
    if [[ ${CLUSTER_KEEP-} ]]; then echo "${0##*/}: kept $root" >&2; else rm -rf "$root"; fi
}
trap finish EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM

# Runs one step of the set-up quietly, and shows the logs if it fails.
step() {
    "$@" >>"$root/setup.log" 2>&1 </dev/null && return
    tail -n 15 "$root"/*.log >&2
    die "failed: $*"
}

# start NAME COMMAND...: a daemon that stays in the foreground.
start() {
    "${@:2}" >"$root/$1.log" 2>&1 </dev/null &
    daemons=("$!" "${daemons[@]}")
}

# Repeats a test until it holds; gives up after 30 s, or if a daemon dies.
await() {
    local deadline=$((SECONDS + 30))
    until "$@"; do
        ((SECONDS < deadline)) && kill -0 "${daemons[@]}" || return 1
        sleep 0.1
    done
}

# In the background, so that a signal to this script is acted on at once.
run_command() {
    env --default-signal=INT,QUIT -- "$@" <&0 &
    wait $!
}

chmod 755 "$root"
# The links that installing the packages would have made.
mkdir -m 755 "$root"/{links,links/sbin}
for name in slurmctld slurmd slurmstepd; do
    ln -s "$name-wlm" "$root/links/sbin/$name"
done
step mount -t overlay -o "ro,lowerdir=$root/links:$peers/usr:/usr" overlay /usr
export PATH=/usr/sbin:/usr/bin:$PATH

# Grid Engine insists that a client's address resolves to its host name, so that name comes first.
echo "127.0.0.1 $node localhost" >"$root/hosts"
step mount --bind "$root/hosts" /etc/hosts
step hostname "$node"
step ip link set lo up
