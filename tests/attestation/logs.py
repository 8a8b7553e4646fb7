"""Small logs for tests."""

import json
from itertools import count

from django.core.files.base import ContentFile

from attestation.storage.uploads import accept
from tests.conftest import drain_jobs

_numbers = count()


def line(**changes):
    """An attestation line that is estimated at $1.50 and costs $0.75. None leaves a key out."""
    fields = {
        "at": "2026-11-10T12:00:00Z",
        "requestId": f"msg_{next(_numbers):024}",
        "requestedModel": "claude-fable-5",
        "servedModel": "claude-opus-4-8",
        "inputTokens": 100_000,
        "outputTokens": 10_000,
    }
    return {key: value for key, value in (fields | changes).items() if value is not None}


def log_file(lines, name="calls.jsonl"):
    text = "\n".join(each if isinstance(each, str) else json.dumps(each) for each in lines)
    return ContentFile(text.encode(), name=name)


def ingest(team, lines, name="calls.jsonl", day=None):
    upload = accept(team, log_file(lines, name), day=day)
    drain_jobs()
    upload.refresh_from_db()
    return upload
