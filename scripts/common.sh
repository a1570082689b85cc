# shellcheck shell=bash
# Shared by the scripts, which source it from the top of the clone.

# shellcheck disable=SC2034
venv=${ZCUBE_VENV:-$PWD/.venv}
PATH=$PATH:/usr/sbin:/sbin

say() { echo "${0##*/}: $*" >&2; }

fail() {
    say "$1"
    exit "${2:-3}"
}

# Under sudo, give what root has made in the user's clone to the user.
hand_back() {
    if [[ $EUID -eq 0 && ${SUDO_UID:-0} -ne 0 && $(stat -c %u .) == "$SUDO_UID" ]]; then
        chown -RhP --from=0 "$SUDO_UID:$SUDO_GID" . 2>/dev/null || true
    fi
}
