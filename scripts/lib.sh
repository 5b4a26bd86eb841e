# shellcheck shell=bash
# Shared by the scripts beside it. Sourcing it sets $root and changes to that folder.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root" || exit

# Debian's own Python, because that is the one that sees Debian's python3-* packages.
# shellcheck disable=SC2034
readonly python=/usr/bin/python3
readonly peers=$root/build/peers
export PATH=$peers/usr/sbin:$peers/usr/bin:$PATH:/usr/sbin
export PYTHONDONTWRITEBYTECODE=1

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

apt_get() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 "$@"
}

refresh_package_lists() {
    [[ ${package_lists_fresh-} ]] || apt_get update
    package_lists_fresh=yes
}

install_packages() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}"
    refresh_package_lists
    apt_get install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# Installing a daemon's package would enable and start it, so these go under build/peers instead.
unpack_packages() {
    local package
    for package; do
        [[ -e $peers/.unpacked/$package ]] && continue
        echo "Unpacking $package into build/peers"
        refresh_package_lists
        mkdir -p "$peers/.unpacked"
        (cd "$peers" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$package" &&
            dpkg-deb -x "$package"_*.deb . && rm "$package"_*.deb)
        # A kernel's lasting name is an empty package that depends on the current release.
        [[ $package != linux-image-[a-z]* ]] ||
            unpack_packages "$(apt-cache depends "$package" | awk '/Depends:/ { print $2; exit }')"
        touch "$peers/.unpacked/$package"
    done
}

# need LIST...: provides the packages that scripts/packages/LIST names.
need() {
    if ! command -v apt-get >/dev/null; then
        echo "No apt-get here: assuming that what scripts/packages/ lists for $* is installed."
        return
    fi
    local words
    words=$(cd scripts/packages && sed 's/#.*//' "$@" | xargs -n 1)
    # shellcheck disable=SC2046
    install_packages $(grep -v '^unpack:' <<<"$words")
    # shellcheck disable=SC2046
    unpack_packages $(sed -n 's/^unpack://p' <<<"$words")
}

# configure FOLDER [CMAKE OPTION...]
configure() {
    cmake -S . -B "$@" -G Ninja --log-level=WARNING >/dev/null
}
