"""The inside of a sandbox: makes the namespaces, forks their process 1, and waits for it."""

import os
import signal
import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection

from zcube.testbed.emulation import namespaces, syscalls, user_namespaces
from zcube.testbed.emulation.sandbox import Caller
from zcube.testbed.errors import MachineError


def main(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    syscalls.die_with_parent()
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGINT, signal.SIGCHLD})
    refusal = _refusal()
    try:
        if os.geteuid() != 0:
            user_namespaces.become_root()
        syscalls.unshare(syscalls.CLONE_NEWNET | syscalls.CLONE_NEWNS | syscalls.CLONE_NEWPID)
    except OSError as error:
        connection.send(("error", MachineError(refusal.format(error.strerror))))
        return
    if child := os.fork():
        connection.close()
        # The caller ends a sandbox with SIGTERM. Waiting for the child, which the kernel reaps last,
        # means that nothing is left by the time the caller goes on.
        while not os.waitpid(child, os.WNOHANG)[0]:
            if signal.sigwait({signal.SIGTERM, signal.SIGCHLD}) == signal.SIGTERM:
                os.kill(child, signal.SIGKILL)
    else:
        with suppress(EOFError, ConnectionError):
            _serve(connection, refusal)
    os._exit(0)


def _serve(connection: Connection, refusal: str) -> None:
    syscalls.die_with_parent()
    signal.signal(signal.SIGINT, lambda *_: None)  # the caller decides; unlike SIG_IGN, children do not inherit this
    signal.pthread_sigmask(signal.SIG_SETMASK, set())
    try:
        syscalls.mount("none", "/", syscalls.MS_REC_PRIVATE)
        for kind, target in (("proc", "/proc"), ("sysfs", "/sys"), ("tmpfs", "/run")):
            syscalls.mount(kind, target)
        namespaces.name_sandbox()
    except OSError as error:
        connection.send(("error", MachineError(refusal.format(error.strerror))))
        return
    # If the caller died before die_with_parent took hold, this fails and ends us.
    connection.send(("result", None))
    try:
        function, args, kwargs = connection.recv()
        connection.send(("result", function(Caller(connection), *args, **kwargs)))
    except Exception as error:
        error.add_note("Inside the emulator:\n" + traceback.format_exc())
        connection.send(("error", error))


def _refusal() -> str:
    """The message for when namespaces cannot be made, with a place for the system's reason."""
    if os.geteuid() == 0:
        return "cannot make private namespaces ({}); use a VM or a privileged container"
    return "emulation needs root or user namespaces, and these are refused ({}): " + user_namespaces.remedy()


if __name__ == "__main__":
    main(int(sys.argv[1]))
