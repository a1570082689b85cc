"""The few Linux calls that Python 3.11 does not wrap."""

import ctypes
import os
import signal
import socket
import struct

CLONE_NEWNS = 0x0002_0000
CLONE_NEWUSER = 0x1000_0000
CLONE_NEWPID = 0x2000_0000
CLONE_NEWNET = 0x4000_0000
MS_REC_PRIVATE = 0x4_4000
SO_SNDBUFFORCE = 32

_SO_RCVBUFFORCE = 33
_MS_BIND = 0x1000
_PR_SET_PDEATHSIG = 1
_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER = 22, 2
_SYS_SETGROUPS = {"x86_64": 116, "aarch64": 159}
_SYS_PIDFD_GETFD = 438  # the same on every architecture


def _call(name: str, *args: object) -> int:
    result: int = getattr(_libc, name)(*args)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}: {os.strerror(code)}")
    return result


_libc = ctypes.CDLL(None, use_errno=True) if os.name == "posix" else None


def unshare(flags: int) -> None:
    _call("unshare", flags)


def set_network_namespace(descriptor: int) -> None:
    _call("setns", descriptor, CLONE_NEWNET)


def mount(kind: str, target: str, flags: int = 0) -> None:
    _call("mount", kind.encode(), target.encode(), kind.encode(), ctypes.c_ulong(flags), None)


def bind_mount(source: str, target: str) -> None:
    _call("mount", source.encode(), target.encode(), None, ctypes.c_ulong(_MS_BIND), None)


def die_with_parent() -> None:
    _call("prctl", _PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def skip_setgroups() -> None:
    """In this process and its children, have setgroups do nothing and report success. The groups stay as they are."""
    if number := _SYS_SETGROUPS.get(os.uname().machine):
        steps = [
            (0x20, 0, 0, 0),  # load the call's number
            (0x15, 0, 1, number),  # unless it is this one, skip a step
            (0x06, 0, 0, 0x0005_0000),  # return the error number 0
            (0x06, 0, 0, 0x7FFF_0000),  # allow the call
        ]
        program = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *step) for step in steps))
        header = struct.pack("HP", len(steps), ctypes.addressof(program))
        _call("prctl", _PR_SET_SECCOMP, ctypes.c_ulong(_SECCOMP_MODE_FILTER), header)


def disconnect(descriptor: int) -> None:
    """Reset a TCP connection. Closing it would do nothing while a forked process holds a copy."""
    _call("connect", descriptor, bytes(16), 16)  # to an address of the family AF_UNSPEC


def enlarge_receive_buffer(handle: socket.socket, size_bytes: int) -> None:
    """Without root, the buffer grows only as far as net.core.rmem_max."""
    try:
        handle.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, size_bytes)
    except PermissionError:
        handle.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, size_bytes)


def borrow_descriptor(pid: int, descriptor: int) -> int:
    """A copy, in this process, of a file descriptor that another process holds."""
    handle = os.pidfd_open(pid)
    try:
        return _call("syscall", _SYS_PIDFD_GETFD, handle, descriptor, 0)
    finally:
        os.close(handle)
