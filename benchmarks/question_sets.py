"""Question sets with labelled evidence, as gzipped JSON lines.

A line is {"documents": [{"title", "text"}], "questions": [{"question", "evidence"}]}. Evidence is a list of
needs, a need is a list of alternatives, and an alternative is a list of sentences.
"""

import gzip
import json
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Question:
    text: str
    items: list[dict[str, str]]
    evidence: list[list[list[str]]]

    def is_supported_by(self, prompt: str) -> bool:
        """Whether every need has an alternative whose sentences are all there, white space aside."""
        sent = "".join(prompt.split())
        return all(
            any(all("".join(sentence.split()) in sent for sentence in option) for option in need)
            for need in self.evidence
        )


def read_questions(path: Path) -> list[Question]:
    questions = []
    with gzip.open(path) as lines:
        for context in map(json.loads, lines):
            items = [
                {"id": f"d{n}", "slot": "retrieval", **doc} for n, doc in enumerate(context["documents"])
            ]
            questions += [
                Question(case["question"], items, case["evidence"]) for case in context["questions"]
            ]
    return questions
