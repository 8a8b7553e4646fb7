"""What the last report on the same paths read from each file, so that the next reads only what changed.

A file is known by its stamp: its device, inode, size, and times of modification and of change. The system
sets the time of change at every write, and no program can set it back. A file with a new stamp is read again,
though the parts of it whose bytes have the same digest as before are not decoded again.

The cache for one list of paths is one file, replaced in one step, so two reports at once cannot mix theirs.
Its checksum covers the code that read the logs, so a damaged cache and another version's are both ignored.
"""

import os
import re
import stat
import sys
import time
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import msgspec
from xxhash import xxh3_128_digest

from budgetui.limits import limits
from budgetui.readers.files import LogFile, read_files
from budgetui.readers.pieces import AnyPiece, LogPiece, decoded, encoded

MOST_BYTES = 128 * 1024**2
MOST_FILES = 32
MOST_DAYS = 30
# Reading a file takes about a hundred times as long as saving what it gave.
LEAST_NEW_SHARE = 0.01
# Two writes in one tick of the file system's clock leave one stamp, so a file must be older than a tick.
TICK_SECONDS, COARSE_TICK_SECONDS = 0.05, 2.0

_SETTING = "BUDGETUI_LOG_CACHE"
_OWN_NAME = re.compile(r"logs-[0-9a-f]{32}(\.[0-9a-f]{16})?")


class _Entry(msgspec.Struct, array_like=True, gc=False):
    stamp: str  # empty where the file was changing, so that only its parts' digests can be trusted
    pieces: list[memoryview]

    def has(self, stamp: str) -> bool:
        return self.stamp == stamp != ""


_NO_ENTRY = _Entry("", [])
_decode = msgspec.msgpack.Decoder(dict[bytes, _Entry]).decode


class LogCache:
    def __init__(self, given: Sequence[str], attributes: Collection[str]) -> None:
        self._attributes = attributes
        self._path: Path | None = None
        self._header = b""
        self._known: dict[bytes, _Entry] = {}
        self._kept: dict[bytes, _Entry] = {}
        self._room = MOST_BYTES
        self._new_bytes = 0
        # On Windows, st_ctime is when a file was made, and so cannot show a change.
        if os.name == "posix" and os.environ.get(_SETTING) != "off":
            with suppress(OSError, RuntimeError, msgspec.DecodeError):
                self._header = _digest(_code(), limits)
                name = _digest(sorted(map(os.path.abspath, given)), attributes).hex()
                self._path = _folder() / f"logs-{name}"
                self._known = self._load(self._path)

    def read(self, paths: Sequence[str]) -> Generator[Iterable[LogPiece], None, None]:
        """The pieces of each file in turn."""
        files = [self._look_up(path) for path in paths]
        changed = [
            LogFile(path, size, known.pieces) for path, size, stamp, known in files if not known.has(stamp)
        ]
        with closing(read_files(changed, self._attributes)) as fresh:
            for path, size, stamp, known in files:
                if known.has(stamp):
                    self._keep(path, known)
                    yield map(decoded, known.pieces)
                elif size and self._path:
                    yield self._keeping(path, stamp, next(fresh))
                else:
                    yield map(decoded, next(fresh))

    def _look_up(self, path: str) -> tuple[str, int, str, _Entry]:
        known = self._known.get(os.fsencode(path), _NO_ENTRY)
        return path, *_look_at(path, opening=bool(known.stamp)), known

    def _keeping(self, path: str, stamp: str, read: Iterable[AnyPiece]) -> Iterator[LogPiece]:
        pieces: list[memoryview] = []
        room = self._room
        for piece in read:
            try:
                if room >= 0:  # The ledger changes the records that it is given, so they are encoded first.
                    pieces.append(memoryview(encoded(piece)))
                    room -= len(pieces[-1])
            except (UnicodeError, OverflowError):
                room = -1
            if room < 0:
                pieces.clear()
            yield decoded(piece)
        if pieces:
            self._keep(path, _Entry(stamp if _look_at(path)[1] == stamp else "", pieces))

    def _keep(self, path: str, entry: _Entry) -> None:
        name = os.fsencode(path)
        if (size := len(entry.stamp) + len(name) + sum(map(len, entry.pieces))) <= self._room:
            self._kept[name] = entry
            self._room -= size
            self._new_bytes += 0 if entry is self._known.get(name) else size

    def _checksum(self, body: bytes | memoryview) -> bytes:
        return self._header + xxh3_128_digest(body)

    def _load(self, path: Path) -> dict[bytes, _Entry]:
        data, size = memoryview(path.read_bytes()), len(self._checksum(b""))
        return _decode(data[size:]) if data[:size] == self._checksum(data[size:]) else {}

    def _is_worth_saving(self) -> bool:
        has_gone = not self._known.keys() <= self._kept.keys()
        return has_gone or self._new_bytes > LEAST_NEW_SHARE * (MOST_BYTES - self._room)

    def save(self) -> None:
        """Keep what this report used, and so forget the files that have changed or gone."""
        if self._path is None or not self._is_worth_saving():
            return
        draft = self._path.with_suffix(f".{os.urandom(8).hex()}")
        body = msgspec.msgpack.encode(self._kept)
        with suppress(OSError):
            try:
                with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                    file.writelines((self._checksum(body), body))
                draft.replace(self._path)
            finally:
                draft.unlink(missing_ok=True)
            _prune(self._path.parent)


def _folder() -> Path:
    root = Path(os.environ.get("XDG_CACHE_HOME", ""))
    usual = (root if root.is_absolute() else Path("~/.cache")) / "budgetui-logs"
    folder = Path(os.environ.get(_SETTING) or usual).expanduser()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.geteuid() or found.st_mode & 0o077 or not stat.S_ISDIR(found.st_mode):
        raise PermissionError(f"{folder} is not private.")
    return folder


def _prune(folder: Path) -> None:
    own = [(path.stat(), path) for path in folder.iterdir() if _OWN_NAME.fullmatch(path.name)]
    files = sorted(own, key=lambda each: -each[0].st_mtime_ns)
    size, oldest = 0, time.time() - MOST_DAYS * 86400
    for count, (found, path) in enumerate(files, 1):
        size += found.st_size
        if count > MOST_FILES or size > 2 * MOST_BYTES or found.st_mtime < oldest:
            path.unlink(missing_ok=True)


def _look_at(path: str, opening: bool = False) -> tuple[int, str]:
    """Its size, which is 0 for a pipe, and its stamp, which is empty if it has only just changed.

    Opening a file checks that it may still be read, and makes NFS ask its server.
    """
    try:
        if opening:
            file = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            found = os.fstat(file)
            os.close(file)
        else:
            found = os.stat(path)  # noqa: PTH116 (a Path for each file is slow)
    except OSError:
        return 0, ""
    size = found.st_size if stat.S_ISREG(found.st_mode) else 0
    tick = TICK_SECONDS if found.st_ctime_ns % 10**9 else COARSE_TICK_SECONDS
    return size, _stamp(found) if size and 0 < found.st_ctime < time.time() - tick else ""


def _stamp(found: os.stat_result) -> str:
    return f"{found.st_dev} {found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def _code() -> list[str]:
    """The stamps of budgetui's own files, since a checkout changes with no new version number."""
    package = Path(__file__).parent.parent
    folders = (package / name for name in ("", "catalog", "cli", "ledger", "readers", "readers/formats"))
    files = (entry for folder in folders for entry in os.scandir(folder) if entry.is_file())
    return [sys.version, msgspec.__version__, *sorted(_stamp(entry.stat()) for entry in files)]


def _digest(*values: object) -> bytes:
    return xxh3_128_digest(ascii(values).encode())
