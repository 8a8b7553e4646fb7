"""The bytes of a log file, whether or not it was compressed, and their text."""

import codecs
import gzip
import io
import json
import zlib
from collections.abc import Callable
from typing import IO, Any

from budgetui.limits import limits
from budgetui.phrases import sentence
from budgetui.readers.problems import UnreadableLog, past_limit

GZIP_MARK = b"\x1f\x8b"
# Blank lines and NULs pack a thousandfold, so a small file can hold minutes of them.
MOST_BLANK_BYTES = 32 * 1024**2
_BLANK_BYTES = b"\n\0 \r\t\v\f"

_BLANK = sentence(
    "log.blank",
    "Reading stopped after %(most)s bytes of nothing but blank lines or NULs. Remove them, and try again.",
)


class _Metered(io.RawIOBase):
    """Counts bytes against the limit, and ends where compressed data is damaged."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self._size = 0
        self.damaged = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = b"" if self.damaged else self._read(len(buffer))
        except (EOFError, gzip.BadGzipFile, zlib.error):
            self.damaged = True
            return 0
        self._size += len(data)
        if self._size > limits.unpacked_bytes:
            raise UnreadableLog(past_limit("unpacked_bytes"))
        buffer[: len(data)] = data
        return len(data)


class Unpacked:
    """Reads `file` once from where it stands, so a pipe will do, and leaves it open."""

    def __init__(self, file: IO[bytes]) -> None:
        self._bytes = _Metered(file.read)
        stream = io.BufferedReader(self._bytes)
        if stream.peek().startswith(GZIP_MARK):
            self._bytes = _Metered(gzip.GzipFile(fileobj=stream).read1)
            stream = io.BufferedReader(self._bytes)
        self._stream = stream
        self._blank = 0
        self._begun = False
        # Only a byte-order mark may decide: a crash or a rotation leaves NULs in UTF-8 logs too.
        encoding = json.detect_encoding(stream.peek().replace(b"\0", b" "))
        # A bad byte in a prompt must not cost the call; in a name or a tag it is rejected later.
        decoder = codecs.getincrementaldecoder(encoding)("replace")
        self.decode = io.IncrementalNewlineDecoder(decoder, translate=True).decode

    @property
    def damaged(self) -> bool:
        return self._bytes.damaged

    def read(self, size: int, most_more: int) -> bytes:
        """That many bytes and, if it is near enough, on to the end of the line."""
        data = self._stream.read(size) + self._stream.readline(most_more)
        # Rotation by truncating leaves NULs at the start of a log, as many as the old log had bytes.
        self._begun = self._begun or bool(data.lstrip(b"\0"))
        self._blank = self._blank + len(data) if self._begun and not data.lstrip(_BLANK_BYTES) else 0
        if self._blank > MOST_BLANK_BYTES:
            raise UnreadableLog(_BLANK(most=MOST_BLANK_BYTES))
        return data
