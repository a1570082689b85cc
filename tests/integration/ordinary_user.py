"""Runs commands as the user `nobody`. The machine is changed only as one private mount namespace sees it."""

import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.helpers import ROOT, skip_outside_ci
from zcube.testbed.emulation import syscalls

USER = "nobody"


@contextmanager
def home_folder():
    """pytest's own temporary folders are closed to other users."""
    if os.geteuid() != 0:
        skip_outside_ci("becoming another user needs root")
    user = pwd.getpwnam(USER)
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, user.pw_uid, user.pw_gid)
        yield Path(folder)


def run_as_user(home, *command, may_sudo=False, namespaces_refused=False, **options):
    user = pwd.getpwnam(USER)
    if may_sudo and not shutil.which("sudo"):
        skip_outside_ci("sudo is not installed; run sudo scripts/setup --dev")

    def become_user():
        syscalls.unshare(syscalls.CLONE_NEWNS)
        syscalls.mount("none", "/", syscalls.MS_REC_PRIVATE)
        _open_the_way_to({ROOT, Path(sys.prefix), Path(sys.base_prefix)})
        if may_sudo:
            (rules := home / "sudoers").write_text(
                f"Defaults !fqdn, !syslog, env_keep += ZCUBE_CACHE\n{USER} ALL=(ALL) NOPASSWD: ALL\n"
            )
            rules.chmod(0o440)
            syscalls.bind_mount(str(rules), "/etc/sudoers")
        os.setgroups([])
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)

    if namespaces_refused:
        # The limit belongs to a user namespace, so it is set in one of our own, in which the user then has no rights.
        refuse = 'echo 0 >/proc/sys/user/max_user_namespaces; exec setpriv --inh-caps=-all --ambient-caps=-all "$@"'
        command = ("unshare", "--map-current-user", "--keep-caps", "sh", "-c", refuse, "sh", *command)
    environment = {"HOME": str(home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(
        list(map(str, command)),
        preexec_fn=become_user,
        cwd=home,
        env=environment | options.pop("env", {}),
        capture_output=True,
        text=True,
        timeout=options.pop("timeout", 300),
        **options,
    )


def _open_the_way_to(folders):
    """The clone may be inside a folder that only root can enter. Cover that with one that holds nothing else."""
    handles = {folder: os.open(folder, os.O_PATH) for folder in sorted(folders)}
    for folder, handle in handles.items():
        for outer in reversed((folder, *folder.parents)):
            if outer.exists() and outer != folder and not outer.stat().st_mode & 0o001:
                syscalls.mount("tmpfs", str(outer))
        if not folder.exists():
            folder.mkdir(parents=True)
            syscalls.bind_mount(f"/proc/self/fd/{handle}", str(folder))
