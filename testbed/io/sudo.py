"""Who typed `sudo`."""

import os


def sudo_user() -> tuple[int, int] | None:
    """That user's uid and gid, or None if this process is not root through sudo."""
    uid = os.environ.get("SUDO_UID", "")
    gid = os.environ.get("SUDO_GID", "")
    if os.geteuid() != 0 or not uid.isdecimal():
        return None
    return int(uid), int(gid if gid.isdecimal() else uid)
