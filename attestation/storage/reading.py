"""An upload's file as batches to store. A second process reads and packs a large one, ahead of the worker."""

import os
import pickle
import subprocess
import sys
from collections import Counter
from collections.abc import Collection, Generator, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import partial
from typing import IO, NamedTuple

import msgspec

from attestation.storage.packing import PackedCalls
from budgetui.ledger.identity import identity
from budgetui.ledger.record import Record
from budgetui.ledger.tags import add_tags
from budgetui.limits import limits
from budgetui.readers import Batch, parallel, read_log
from budgetui.readers.stream import BATCH_CHARACTERS

_OPTIONS = "_BUDGETUI_READING"
_PIECE_RECORDS = 2000
# A record takes as much memory as three tags.
_RECORD_WEIGHT = 3
_BATCH_WEIGHT = 35_000 * _RECORD_WEIGHT
_decode_records = msgspec.msgpack.Decoder(list[Record]).decode


class ReadingOptions(NamedTuple):
    attributes: Collection[str]
    tags: Mapping[str, str]
    zone: tzinfo


@dataclass(frozen=True, slots=True, kw_only=True)
class PackedBatch(Batch):
    packed: PackedCalls  # with the upload's tags; `records` has the rest of the batch, without them


def read_ahead(file: IO[bytes], resume: int, options: ReadingOptions) -> Generator[PackedBatch, None, None]:
    """Close it to stop early. Whatever stops the second process, reading goes on in this one."""
    if _is_large(file) and parallel.cores() > 1:
        with suppress(OSError, EOFError, pickle.UnpicklingError), _start(file, resume, options) as reader:
            assert reader.stdout
            try:
                while sent := pickle.load(reader.stdout):
                    batch, records = sent
                    resume = batch.position
                    yield replace(batch, records=_decode_records(records))
                return
            finally:
                reader.kill()
        file.seek(0)
    yield from map(partial(_packed, options), read_log(file, resume, attributes=options.attributes))


def _is_large(file: IO[bytes]) -> bool:
    try:
        return parallel.FEWEST_BYTES <= os.fstat(file.fileno()).st_size <= limits.unpacked_bytes
    except OSError:
        return False


def _start(file: IO[bytes], resume: int, options: ReadingOptions) -> "subprocess.Popen[bytes]":
    """A new interpreter, since a worker's threads make a fork unsafe. Anyone can list a command's
    arguments, so the options, which hold tags, go in its environment."""
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import _send_batches; _send_batches()"],
        env=os.environ | {_OPTIONS: pickle.dumps((resume, options)).hex()},
        stdin=file,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )


def _send_batches() -> None:
    """One batch waits in a thread for the worker to take it, while the next is read."""
    parallel.tune_memory()
    resume, options = pickle.loads(bytes.fromhex(os.environ[_OPTIONS]))
    pieces = read_log(sys.stdin.buffer, resume, attributes=options.attributes, batch_records=_PIECE_RECORDS)
    batches = _joined(pieces, resume, len(options.tags))
    sending: Future[None] | None = None
    with ThreadPoolExecutor(1) as sender:
        for batch in map(partial(_packed, options), batches):
            # Records go apart from the rest, since pickle is slow at them.
            message = pickle.dumps((replace(batch, records=[]), msgspec.msgpack.encode(batch.records)))
            del batch
            if sending:
                sending.result()
            sending = sender.submit(_send, message)
    _send(pickle.dumps(None))


def _send(message: bytes) -> None:
    sys.stdout.buffer.write(message)
    sys.stdout.buffer.flush()


def _joined(pieces: Iterator[Batch], start: int, given_tags: int) -> Iterator[Batch]:
    """Each transaction rewrites much of the index of identities, so a batch is as large as memory allows."""
    batch, weight = None, 0
    for piece in pieces:
        tags = sum(len(record.tags) for record in piece.records if record.tags)
        weight += len(piece.records) * (_RECORD_WEIGHT + given_tags) + tags
        if batch:
            batch.records.extend(piece.records)
            piece = replace(piece, records=batch.records, problems=batch.problems + piece.problems)
        batch = piece
        # A piece that does not move on shows that resuming is under way.
        if weight >= _BATCH_WEIGHT or not 0 < batch.position - start < BATCH_CHARACTERS:
            yield batch
            start, batch, weight = batch.position, None, 0
    if batch:
        yield batch


def _packed(options: ReadingOptions, batch: Batch) -> PackedBatch:
    whole, rest = _whole_calls(batch.records)
    batch.records.clear()  # Its generator holds the batch until it has read the next.
    add_tags(whole.values(), options.tags)
    packed = PackedCalls(list(whole.values()), options.zone, list(whole))
    return PackedBatch(rest, batch.problems, batch.position, batch.findings, packed=packed)


def _whole_calls(records: list[Record]) -> tuple[dict[str, Record], list[Record]]:
    """By identity, the records that are a call as they stand. The others have yet to be numbered, dated,
    merged with another of the batch, or compared with their session or trace."""
    names = [record.id and identity(record) for record in records]
    whole = {
        name: record
        for name, record in zip(names, records, strict=True)
        if name and record.at and not (record.time_assigned or record.session or record.span)
    }
    if len(whole) == len(records):
        return whole, []
    for name, count in Counter(names).items():
        if name and count > 1:
            whole.pop(name, None)
    return whole, [record for name, record in zip(names, records, strict=True) if name not in whole]
