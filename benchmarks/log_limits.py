"""Try each limit on logs at its default, with `budgetui report` under a cap on memory and CPU time."""

import gzip
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

MIB = 1024**2
MEMORY_CAP = 1024 * MIB
CPU_CAP = 60
CALL = b'{"at":"2026-11-03T09:15:00Z","servedModel":"gpt-4o","inputTokens":1,"outputTokens":1}\n'

# How each file begins, what it then repeats for 8 GiB, and what the refusal must say.
FILES = {
    "An endless string": (b'{"a":"', b"x", "BUDGETUI_MAX_LINE_BYTES"),
    "The same, of emoji": (b'{"a":"', "🙂".encode() + b"x" * 60, "BUDGETUI_MAX_LINE_BYTES"),
    "An endless list": (b'{"a":[', b'{"b":0},', "BUDGETUI_MAX_LINE_BYTES"),
    "Endless brackets": (b"", b"[", "BUDGETUI_MAX_NESTING"),
    "Endless objects in objects": (CALL, b'{"a":\n', "BUDGETUI_MAX_NESTING"),
    "Blank lines": (b"", b"\n", "blank lines"),
    "Lines that are not JSON": (b"", b"junk\n", "No usable line"),
    "A call, then blank lines": (CALL, b"\n", "blank lines"),
    "A call, then zeros": (CALL, b"\0", "NULs"),
    "A call, then an endless word": (CALL, b"x", "BUDGETUI_MAX_UNPACKED_BYTES"),
}
# Reaching the default would mean unpacking 32 GiB.
SETTINGS = {"BUDGETUI_MAX_UNPACKED_BYTES": str(1024 * MIB)}


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP, CPU_CAP))


def is_refused(title: str, path: Path, expected: str) -> bool:
    command = [Path(sys.executable).with_name("budgetui"), Path("report"), path]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, env=os.environ | SETTINGS, preexec_fn=cap
    ) as process:
        assert process.stderr
        said = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    refused = os.waitstatus_to_exitcode(status) == 2 and expected in said
    outcome = expected if refused else f"NOT REFUSED: {said[-200:]}"
    print(f"{title:28} {usage.ru_utime + usage.ru_stime:5.1f} s {usage.ru_maxrss / 1024:4.0f} MB  {outcome}")
    return refused


def main() -> None:
    outcomes = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.jsonl.gz")
        for title, (start, repeated, expected) in FILES.items():
            path.write_bytes(
                gzip.compress(start) + gzip.compress(repeated * (8 * MIB // len(repeated))) * 1024
            )
            outcomes.append(is_refused(title, path, expected))
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
