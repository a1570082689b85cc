"""Whom a user's programs run as. Under sudo that is the user who typed it, never root."""

import os
import pwd
from typing import Any, NamedTuple

from zcube.testbed.emulation.sandbox import program_environment
from zcube.testbed.io.sudo import sudo_user


class Account(NamedTuple):
    environment: dict[str, str]
    options: dict[str, Any]  # for `subprocess.Popen`


def callers_account() -> Account:
    """Call it outside a sandbox, from which a directory service such as LDAP cannot be reached."""
    environment = program_environment()
    if not (ids := sudo_user()):
        return Account(environment, {})
    uid, gid = ids
    try:
        user = pwd.getpwuid(uid)
    except KeyError:
        return Account(environment, {"user": uid, "group": gid, "extra_groups": []})
    return Account(
        environment | {"HOME": user.pw_dir, "USER": user.pw_name, "LOGNAME": user.pw_name},
        {"user": uid, "group": gid, "extra_groups": os.getgrouplist(user.pw_name, gid)},
    )
