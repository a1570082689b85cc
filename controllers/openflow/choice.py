"""Which controller programs a live fabric: ours, a user's apps, or one that the user runs elsewhere."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from zcube.testbed.errors import InputError
from zcube.testbed.io.textfile import read_text

OPENFLOW_PORT = 6653
REST_PORT = 8080

_OLD_OPENFLOW_PORT = 6633
_MOST_CHARACTERS = 10**7


@dataclass(frozen=True)
class ControllerChoice:
    apps: tuple[Path | str, ...] = ()  # files, or the names of modules in `ryu` or `os_ken`
    remote_ports: tuple[int, ...] = ()  # on this machine's loopback; the first that answers is used

    @property
    def is_users(self) -> bool:
        return bool(self.apps or self.remote_ports)

    def flooding_app(self) -> str | None:
        """The name of an app whose text shows that it floods, unless one runs spanning tree."""
        texts = {app: _text(app) if isinstance(app, Path) else app for app in self.apps}
        if any("stplib" in text for text in texts.values()):
            return None
        floods = r"OFPP_(FLOOD|ALL|NORMAL)|\bsimple_switch_13\b"
        return next((Path(app).name for app, text in texts.items() if re.search(floods, text)), None)


def choose_controller(given: Sequence[str | os.PathLike[str]]) -> ControllerChoice:
    """From the values of --controller."""
    words = [os.fspath(word) for word in given]
    if not (remote := next((word for word in words if re.match(r"remote($|[,:])", word)), None)):
        return ControllerChoice(tuple(map(find_app, dict.fromkeys(words))))
    if len(words) > 1:
        raise InputError("a remote controller cannot be combined with apps; give those to `zcube controller`")
    return ControllerChoice(remote_ports=_remote_ports(remote))


def find_app(word: str) -> Path | str:
    """A file, or a module's name. `ryu.app.NAME` is the file NAME.py, if the working directory has one."""
    if (sample := re.fullmatch(r"ryu\.app\.(\w+)", word)) and Path(f"{sample[1]}.py").is_file():
        word = f"{sample[1]}.py"
    if re.fullmatch(r"(ryu|os_ken)(\.\w+)+", word) and not word.endswith(".py"):
        return word
    if (file := Path(word)).suffix != ".py":
        raise InputError(f"{file}: a controller is a Python file, like my_app.py, or `remote`")
    _text(file)
    return file.absolute()


def _text(file: Path) -> str:
    return read_text(file, _MOST_CHARACTERS, "a Python file")


def _remote_ports(word: str) -> tuple[int, ...]:
    """Mininet writes `remote,ip=127.0.0.1,port=6653`, and without a port tries both of OpenFlow's."""
    port = None
    for setting in word[len("remote,") :].split(",") if word != "remote" else ():
        found = re.fullmatch(r"(?:port=)?(\d{1,5})|(?:ip=)?([\w.-]+)(?::(\d{1,5}))?", setting.strip())
        if not found:
            raise InputError(f"--controller {word}: write it like remote,port={OPENFLOW_PORT}")
        if found[2] not in (None, "127.0.0.1", "localhost"):
            raise InputError(
                f"--controller {word}: a fabric has no route out, so its controller must be on 127.0.0.1; "
                "for one on another machine, forward a port with ssh -L"
            )
        port = found[1] or found[3] or port
    if port and not 0 < int(port) < 65536:
        raise InputError(f"--controller {word}: a port is between 1 and 65535")
    return (int(port),) if port else (OPENFLOW_PORT, _OLD_OPENFLOW_PORT)
