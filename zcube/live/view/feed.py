"""The messages that a page has yet to be told, or would be told if it were opened now."""

import threading
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from zcube.reports.view.messages import Message, State, encode, state_message

_MOST_SAMPLE_BYTES = 40_000_000
_MOST_SAMPLES = 3000


class _Entry(NamedTuple):
    number: int
    track: str | None
    text: bytes


class Feed:
    """Any thread may use it. Of the messages that are only samples, the oldest are forgotten when there are many."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._lasting: list[_Entry] = []
        self._samples = deque[_Entry]()
        self._count = self._sample_bytes = 0
        self._is_over = False

    def publish(self, *messages: Message) -> None:
        """A page gets all of them or none. One that starts a track again replaces that track's earlier messages."""
        encoded = [(message, encode(message)) for message in messages]
        with self._changed:
            for message, text in encoded:
                if message["type"] == "track":
                    self._forget(message["id"])
                self._is_over |= message.get("state", "running") != "running"
                self._lasting.append(self._entry(message, text))
            self._changed.notify_all()

    def publish_sample(self, message: Message) -> None:
        text = encode(message)
        with self._changed:
            self._samples.append(self._entry(message, text))
            self._sample_bytes += len(text)
            while len(self._samples) > _MOST_SAMPLES or self._sample_bytes > _MOST_SAMPLE_BYTES:
                self._sample_bytes -= len(self._samples.popleft().text)
            self._changed.notify_all()

    def end(self, state: State, text: str, last_messages: Iterable[Message] = ()) -> None:
        self.publish(*last_messages, state_message(state, text))

    def since(self, number: int, wait_s: float) -> bytes:
        """As JSON: the `messages` after that one, and the number of the `last`. It waits a while if there are none."""
        with self._changed:
            self._changed.wait_for(lambda: self._count > number or self._is_over, wait_s)
            entries = [entry for entry in (*self._lasting, *self._samples) if entry.number > number]
            count = self._count
        return b'{"last":%d,"messages":[%b]}' % (count, b",".join(entry.text for entry in sorted(entries)))

    def _entry(self, message: Message, text: bytes) -> _Entry:
        self._count += 1
        return _Entry(self._count, message.get("id"), text)

    def _forget(self, track: str) -> None:
        self._lasting = [entry for entry in self._lasting if entry.track != track]
        self._samples = deque(entry for entry in self._samples if entry.track != track)
        self._sample_bytes = sum(len(entry.text) for entry in self._samples)
