"""The ledger of the command line: one record in memory for each distinct call."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, tzinfo
from heapq import nlargest

from budgetui.catalog.book import PriceBook
from budgetui.ledger import sessions, traces, views
from budgetui.ledger.costs import Total, pricing_with
from budgetui.ledger.gate import Gate, GateRule
from budgetui.ledger.grouping import Grouping, amounts_by, tag_key, value_of
from budgetui.ledger.identity import anonymous, assign_time, fingerprint, identity, number_occurrences
from budgetui.ledger.merging import merge
from budgetui.ledger.record import Record
from budgetui.ledger.tags import UNTAGGED, Tags, has_tags, tags_of
from budgetui.ledger.tally import Bucket, Tally
from budgetui.ledger.times import assigned_time, future_from


class Ledger:
    def __init__(self, book: PriceBook, zone: tzinfo = UTC) -> None:
        self._merged = 0
        self._settled: dict[str, Record] | None = None
        self._pricing = pricing_with(book)
        self._zone = zone
        self._calls: dict[str, Record] = {}
        self._results: dict[str, Record] = {}
        self._seen: Counter[str] = Counter()
        self._assigned_at = 0

    @property
    def duplicates(self) -> int:
        settled = self._settled_calls().values()
        return self._merged + sum(call.session_usage is not None for call in settled) - len(self._results)

    def start_file(self, day: date) -> None:
        """Begin a file, whose records with no time fall on `day`."""
        self._seen.clear()
        self._assigned_at = assigned_time(day, self._zone)

    def add(self, records: Sequence[Record], repeats: int = 0) -> None:
        """`repeats` counts the copies of these records that were left out."""
        self._settled = None
        self._merged += repeats
        assign_time(records, self._assigned_at)
        number_occurrences(anonymous(records), self._seen)
        for record in records:
            known = self._calls if record.session_usage is None else self._results
            name = identity(record)
            earlier = known.setdefault(name, record)
            if earlier is not record:
                known[name] = merge(earlier, record)
                self._merged += known is self._calls

    def totals(self, tags: Tags = (), by_tag: str | None = None) -> list[Total]:
        split = self._split(tags, [by_tag] if by_tag else [])
        return [total for values, counts in split for total in self._pricing.totals(counts, *values)]

    def groups(self, tags: Tags, by: Sequence[str], limit: int | None = None) -> Grouping:
        keys = {dimension: key for dimension in by if (key := tag_key(dimension)) is not None}
        rows = []
        for values, counts in self._split(tags, list(keys.values())):
            known = dict(zip(keys, values, strict=True))
            for total in self._pricing.totals(counts):
                group = (
                    known[each] if each in known else value_of(each, total, self._pricing) for each in by
                )
                rows.append((tuple(group), total))
        return Grouping.ranked(amounts_by(rows), limit)

    def _split(
        self, tags: Tags, keys: Sequence[str]
    ) -> Iterator[tuple[tuple[str, ...], Iterable[tuple[Bucket, list[int]]]]]:
        """The counts of the calls that have `tags`, for each combination of the values of `keys`."""
        groups: defaultdict[tuple[str, ...], list[Record]] = defaultdict(list)
        for call in self._settled_calls().values():
            if not tags or has_tags(call, tags):
                groups[tuple([tags_of(call).get(key, UNTAGGED) for key in keys]) if keys else ()].append(call)
        for values, calls in groups.items():
            tally = Tally(self._zone)
            tally.add(calls)
            yield values, tally.counts.items()

    def gate(self, rule: GateRule, tags: Tags = ()) -> Gate:
        route = self._pricing.route
        calls = self._settled_calls()
        verified = [
            (call.at or 0, fingerprint(name), name)
            for name, call in calls.items()
            if route(call.requested, call.served).verified and has_tags(call, tags)
        ]
        future = future_from(datetime.now(UTC))
        verified = [each for each in verified if each[0] < future] or verified
        newest = [calls[name] for _, _, name in nlargest(rule.window, verified)]
        return Gate.over(((call.at or 0, route(call.requested, call.served)) for call in newest), rule)

    def _settled_calls(self) -> dict[str, Record]:
        """With the sessions' totals. A trace, a call's views and a session may each lie in several files."""
        if self._settled is None:
            calls = _changed(self._calls, _of_traces(self._calls))
            calls = _changed(calls, views.settle(calls))
            self._settled = _changed(calls, _of_sessions(calls, self._results))
        return self._settled


def _changed(calls: dict[str, Record], changes: dict[str, Record]) -> dict[str, Record]:
    return calls | changes if changes else calls


def _of_traces(calls: dict[str, Record]) -> dict[str, Record]:
    by_trace: defaultdict[str, list[str]] = defaultdict(list)
    for name, call in calls.items():
        if call.span and call.span.trace and not call.session:
            by_trace[call.span.trace].append(name)
    settled: dict[str, Record] = {}
    for names in by_trace.values():
        if len(names) > 1:
            settled.update(zip(names, traces.settle([calls[name] for name in names]), strict=True))
    return settled


def _of_sessions(calls: dict[str, Record], results: dict[str, Record]) -> dict[str, Record]:
    totals: defaultdict[str | None, dict[str, Record]] = defaultdict(dict)
    known: defaultdict[str | None, dict[str, Record]] = defaultdict(dict)
    for name, result in results.items():
        totals[result.session][name] = result
    for name, call in calls.items() if totals else ():
        if call.session in totals and call.session_usage is None:
            known[call.session][name] = call
    return {
        name: call for each in totals for name, call in sessions.settle(totals[each], known[each]).items()
    }
