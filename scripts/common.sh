# shellcheck shell=bash
# Shared by the scripts, which source it from the top of the clone.

# shellcheck disable=SC2034
venv=${ZCUBE_VENV:-$PWD/.venv}
PATH=$PATH:/usr/sbin:/sbin
# The top-level folders that are installed inside the package zcube.
inside_zcube=(scenarios controllers traffic testbed)

say() { echo "${0##*/}: $*" >&2; }

fail() {
    say "$1"
    exit "${2:-3}"
}

has_package_links() {
    local folder
    for folder in "${inside_zcube[@]}"; do
        [[ zcube/$folder -ef $folder ]] || return 1
    done
}

# Under sudo, gives the files that root has made in the user's clone back to the user.
hand_back() {
    if [[ $EUID -eq 0 && ${SUDO_UID:-0} -ne 0 && $(stat -c %u .) == "$SUDO_UID" ]]; then
        chown -RhP --from=0 "$SUDO_UID:$SUDO_GID" . 2>/dev/null || true
    fi
}

can_install() { [[ $EUID -eq 0 ]] && command -v apt-get >/dev/null; }

installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

install_packages() {
    local missing=() package
    for package in "$@"; do
        installed "$package" || missing+=("$package")
    done
    if [[ ${#missing[@]} -eq 0 ]]; then
        return
    elif ! can_install; then
        say "these packages need root and apt to install: ${missing[*]}"
        return
    fi
    say "installing ${missing[*]}"
    apt-get -qq update || say "some package lists could not be updated; continuing with the others"
    DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends \
        "${missing[@]}" >/dev/null || fail "apt-get could not install ${missing[*]}"
}
