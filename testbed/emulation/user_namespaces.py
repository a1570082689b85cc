"""Lets an ordinary user be root of a sandbox, and of nothing else; or says why this machine does not allow it."""

import os
from contextlib import suppress
from pathlib import Path

from zcube.testbed.emulation import syscalls

# The settings with which Linux systems refuse user namespaces: the value that refuses, and one that allows.
_SETTINGS = {
    "user.max_user_namespaces": ("0", "15000"),
    "kernel.unprivileged_userns_clone": ("0", "1"),  # Debian and Arch
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),  # Ubuntu, from 24.04
}


def become_root() -> None:
    """Move this process into a new user namespace, as its root. Files are still opened with the user's own rights."""
    user, group = os.geteuid(), os.getegid()
    syscalls.unshare(syscalls.CLONE_NEWUSER)
    for name, text in (("setgroups", "deny"), ("uid_map", f"0 {user} 1"), ("gid_map", f"0 {group} 1")):
        Path("/proc/self", name).write_text(text)


def remedy(sysctls: Path = Path("/proc/sys")) -> str:
    """What a user can do if `become_root` fails. Call it first, since a new namespace has settings of its own."""
    changes = []
    for key, (refusing, allowing) in _SETTINGS.items():
        with suppress(OSError):
            if sysctls.joinpath(*key.split(".")).read_text().strip() == refusing:
                changes.append(f"{key}={allowing}")
    if not changes:
        return (
            "a container or a security policy forbids them; ask an administrator to allow unprivileged "
            "user namespaces, or run this with sudo (in a container, a privileged one)"
        )
    return (
        f"ask an administrator to run `sysctl -w {' '.join(changes)}` and to keep it in /etc/sysctl.d, "
        "or run this with sudo"
    )
