"""The steps of agents whose prompt grew long: all of them, or a sample that stands for all."""

from typing import NamedTuple

from attestation.models.totals import NO_CLOCK
from attestation.queries.misses import Study
from attestation.queries.scan import KIND
from attestation.queries.tariffs import total_of
from budgetui.ledger.costs import Total
from budgetui.ledger.tags import PROFILE
from budgetui.ledger.times import DAY

FEWEST_STEPS, LEAST_GROWTH = 10, 15_000
MOST_AGENTS = 150


class LongAgent(NamedTuple):
    weight: float  # how many agents it stands for
    rates: Total  # an empty one, with the rates and the month of its first call
    for_an_hour: bool
    steps: list[tuple[int, int, int]]  # each one's time, prompt and cache read


class LongAgents(NamedTuple):
    conversations: int = 0
    sample: tuple[LongAgent, ...] = ()


def long_agents(study: Study) -> LongAgents:
    """Calls that a profile shaped are left out.

    This is priority sampling (Duffield, Lund and Thorup): an agent's chance follows its tokens, the largest
    are always in, and weighted sums are unbiased. A hash stands for chance, so a page keeps its figures.
    """
    scan, duck = study.scan, study.duck
    rows, prompt = f"{study.rows} AND {scan.tag(PROFILE)} IS NULL", scan.count("prompt_tokens")
    sizes = f"{study.agent} AS agent, hash({study.conversation}) AS conversation, {prompt} AS prompt"
    duck.execute(f"""
        CREATE TEMPORARY TABLE agents AS
        SELECT agent, family, any_value(conversation) AS conversation, sum(prompt)::DOUBLE AS tokens,
            tokens / ((agent + 1::DOUBLE) / {2.0**64}) AS priority
        FROM {study.steps(sizes, rows)} WHERE judged GROUP BY agent, family
        HAVING count(*) >= {FEWEST_STEPS} AND max(prompt) - min(prompt) >= {LEAST_GROWTH}""")
    [(conversations,)] = duck.execute("SELECT count(DISTINCT conversation) FROM agents").fetchall()
    if not conversations:
        return LongAgents()
    ranked = "FROM agents ORDER BY priority DESC"
    [(bar,)] = duck.execute(f"SELECT priority {ranked} LIMIT 1 OFFSET {MOST_AGENTS}").fetchall() or [(0,)]
    steps = f"""{study.agent} AS agent, "at", {prompt} AS prompt, {scan.count("cache_read")} AS read,
        {scan.count("cache_write_1h")} AS hour"""
    # Its rates are those below any long-context tier, so the saving leaves out that a cut may get under one.
    first = f"""SELECT shape, 0 AS tier, {NO_CLOCK} AS clock, "at" // {DAY} AS price_day,
        {study.month} AS month, * EXCLUDE (shape) FROM sampled"""
    found = duck.execute(f"""
        WITH sampled AS (
            SELECT agent, family, tokens, min("at") AS "at", arg_min(shape, ("at", prompt)) AS shape,
                max(hour) > 0 AS hour, list(("at", prompt, read) ORDER BY "at", prompt, read) AS steps
            FROM {study.steps(steps, rows)} JOIN ({ranked} LIMIT {MOST_AGENTS}) USING (agent, family)
            WHERE judged GROUP BY agent, family, tokens
        ) SELECT tokens, month, [{KIND}], hour, steps FROM ({first}) ORDER BY agent, family""")
    sample = (
        LongAgent(max(1, bar / tokens), total_of(scan, month, kind, {}), hour, own)
        for tokens, month, kind, hour, own in found.fetchall()
    )
    return LongAgents(conversations, tuple(sample))
