"""The Claude estimate against recorded counts: gzipped JSON lines of {language, text, tokens: {model: n}}.

python -m benchmarks.allocation.claude_counts COUNTS.jsonl.gz
"""

import gzip
import json
import sys
from pathlib import Path

import click

from budgetui.catalog.tokenizers import O200K, tokenizer_for


@click.command(help=__doc__)
@click.argument("counts", type=click.Path(exists=True, path_type=Path))
def main(counts: Path) -> None:
    errors: list[float] = []
    plain: list[float] = []
    with gzip.open(counts) as lines:
        for case in map(json.loads, lines):
            found = {m: tokenizer_for(m).count(case["text"]) / n - 1 for m, n in case["tokens"].items()}
            errors += found.values()
            plain += [O200K.count(case["text"]) / n - 1 for n in case["tokens"].values()]
            print(
                f"{case['language']:32}",
                *(f"{model} {error:+4.0%}" for model, error in found.items()),
                sep="  ",
            )
    print(f"estimate {min(errors):+.0%} to {max(errors):+.0%} (target -10% to +25%)")
    print(f"o200k_base {min(plain):+.0%} to {max(plain):+.0%}")
    sys.exit(min(errors) < -0.10 or max(errors) > 0.25)


if __name__ == "__main__":
    main()
