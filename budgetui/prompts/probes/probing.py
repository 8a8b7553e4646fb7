"""Run a probe, one call at a time, within its spending limit."""

from decimal import Decimal
from functools import cached_property
from typing import Any

from budgetui.base.jobs.running import JobFailed, RetryLater, Run, enqueue, job
from budgetui.catalog.names import Kind
from budgetui.catalog.tokenizers import tokenizer_for
from budgetui.figures import money
from budgetui.phrases import Phrase, in_columns, sentence
from budgetui.prompts.probes.calls import CallPrices, ProbeExchange, call, dollars_text
from budgetui.prompts.probes.endpoint import Busy, CallFailed, Misconfigured
from budgetui.prompts.probes.models import Connection, Outcome, Probe, Trial
from budgetui.prompts.probes.recall.needles import Needle, without_thinking
from budgetui.prompts.probes.recall.prompts import Placement, Sizing

CALL_SECONDS = 600
MOST_RETRIES = 6
LONGEST_WAIT_SECONDS = 900
# So many useless calls in a row, on top of one for each fill, stop the run before it wastes more.
PATIENCE = 5
# No real tokenizer is this far from our count: the endpoint cut the prompt, or reports something else.
PLAUSIBLE_SCALE = (0.3, 8)

MEASURING = sentence("probe.title", "Measuring %(model)s")
CONNECTION_GONE = sentence("probe.connection_gone", "Its connection has been deleted.")
MOVED = sentence(
    "probe.moved",
    "Its connection now leads to another endpoint. Run it again, so that answers are not mixed.",
)
UNPRICED = sentence("probe.unpriced", "%(model)s has no price, so the spending limit cannot be kept.")
NEAR_LIMIT = sentence(
    "probe.near_limit", "The next call could cost up to %(most)s, which might pass the limit of %(limit)s."
)
WAITING = sentence("probe.waiting", "%(why)s Waiting %(seconds)s seconds.")
CUTS_PROMPTS = sentence(
    "probe.cuts_prompts",
    "The endpoint counted %(short)s tokens in a short prompt and %(long)s in a long one. "
    "It may be cutting prompts short: check the context length that it is set to.",
)
SUBSTITUTED = sentence("probe.substituted", "%(served)s answered instead.")
USELESS = sentence("probe.useless", "%(count)s calls in a row gave nothing to score. The last: %(why)s")
NO_COUNT = sentence("probe.no_count", "The endpoint gave no count of tokens, so the real fill is unknown.")
DECLINED = sentence("probe.declined", "The model declined to answer.")
RAN_OUT = sentence("probe.ran_out", "The reply ran out of tokens before any answer. Allow a longer reply.")


@job("probes.probe", serial_queue="probes")
def run_probe(run: Run) -> None:
    probe = Probe.objects.select_related("curve").filter(team=run.team, pk=run.args["probe"]).first()
    if probe is not None:
        _Prober(run, probe).finish()


def start(probe: Probe) -> None:
    """Begin a probe, or carry on with the calls that it has not made. Call it in a transaction."""
    probe.job = enqueue(probe.team, run_probe, title=MEASURING(model=probe.curve.model), probe=probe.pk)
    probe.save(update_fields=["job", "limit"])


class _Prober:
    def __init__(self, run: Run, probe: Probe) -> None:
        self.run, self.probe, self.model = run, probe, probe.curve.model
        self.design = probe.design()
        self.count = tokenizer_for(self.model).count
        trials = list(probe.trials.all())
        self.made = {trial.number for trial in trials if trial.final}
        self.spent = sum((Decimal(trial.cost) for trial in trials if trial.cost), Decimal(0))
        self.answering = {self.model, *(trial.served for trial in trials if trial.served)}

    def finish(self) -> None:
        for number, cell in enumerate(self.design.cells()):
            if number not in self.made:
                self._ask(number, cell)

    def _ask(self, number: int, cell: Placement) -> None:
        # Read afresh, so that a new key, a deletion or a new price takes effect at once.
        connection = Connection.objects.filter(team=self.run.team, pk=self.probe.connection_id or 0).first()
        if connection is None:
            raise JobFailed(CONNECTION_GONE())
        self.probe.connection = connection
        if self.probe.moved:
            raise JobFailed(MOVED())
        quote, sizing = CallPrices.of(connection), None if cell.depth is None else self.sizing
        prompt, needle, _ = self.design.prompt(number, cell, self.count, sizing)
        trial = self._reserve(number, cell, self._at_most(quote, prompt))
        exchange = call(
            connection,
            self.model,
            prompt,
            max_tokens=self.probe.reply_tokens,
            purpose="recall probe",
            timeout=CALL_SECONDS,
        )
        self._stop_or_wait(trial, exchange)
        trial.outcome, failure = _judge(exchange, needle)
        self._settle(trial, exchange, failure)
        if trial.tokens and not self.probe.endpoint:
            self.probe.endpoint = connection.endpoint
            Probe.objects.filter(pk=self.probe.pk).update(endpoint=connection.endpoint)
        if not trial.final:
            raise JobFailed(failure)
        self.made.add(number)
        substituted = quote.book.kind(self.model, trial.served or None) is Kind.SUBSTITUTED
        self._carry_on(SUBSTITUTED(served=trial.served) if substituted else failure)

    def _at_most(self, quote: CallPrices, prompt: str) -> Decimal | None:
        """The most that this call can cost, at the most expensive of the models that have answered so far."""
        size = len(prompt.encode())
        costs = {model: quote.at_most(model, size, self.probe.reply_tokens) for model in self.answering}
        limit = self.probe.dollar_limit
        if limit is None:
            return None
        if costs[self.model] is None:
            raise JobFailed(UNPRICED(model=self.model))
        most = max(cost for cost in costs.values() if cost is not None)
        if self.spent + most > limit:
            raise JobFailed(NEAR_LIMIT(most=money(most), limit=money(limit)))
        return most

    def _reserve(self, number: int, cell: Placement, most: Decimal | None) -> Trial:
        trial = Trial(team=self.run.team, probe=self.probe, number=number, fill=cell.fill, depth=cell.depth)
        trial.cost = dollars_text(most)
        try:
            with self.run.step(done=len(self.made), total=self.probe.calls):
                trial.save()
        except RetryLater:  # the worker is shutting down, and nothing was sent
            trial.delete()
            raise
        return trial

    def _stop_or_wait(self, trial: Trial, exchange: ProbeExchange) -> None:
        failure, retries = exchange.result, self.run.checkpoint.get("retries", 0)
        if isinstance(failure, Misconfigured):
            trial.delete()
            raise JobFailed(failure.phrase)
        if isinstance(failure, Busy) and retries < MOST_RETRIES:
            trial.delete()
            self._note(retries=retries + 1)
            seconds = min(max(failure.retry_after or 0, 2 ** (retries + 1)), LONGEST_WAIT_SECONDS)
            raise RetryLater(seconds, WAITING(why=failure.phrase, seconds=round(seconds)))

    def _settle(self, trial: Trial, exchange: ProbeExchange, failure: Phrase | str) -> None:
        """Written without the lease: a call that was paid for counts, even if the run was just cancelled."""
        if record := exchange.record:
            trial.served, trial.tokens = record.served or "", record.usage.prompt_tokens
            self.answering.add(record.model)
        if exchange.cost is not None:
            trial.cost, trial.cost_known = dollars_text(exchange.cost), True
        fields = {
            name: getattr(trial, name) for name in ("served", "tokens", "cost", "cost_known", "outcome")
        }
        Trial.objects.filter(pk=trial.pk).update(**fields, **in_columns("failure", failure))
        self.spent += Decimal(trial.cost or 0)

    @cached_property
    def sizing(self) -> Sizing:
        trials = self.probe.trials.filter(depth=None, tokens__gt=0)
        counts = dict(trials.values_list("number", "tokens"))
        sizing = self.design.sizing(self.count, counts[0], counts[1])
        if not PLAUSIBLE_SCALE[0] <= sizing.scale <= PLAUSIBLE_SCALE[1]:
            trials.update(tokens=0)  # so that continuing sizes it afresh
            raise JobFailed(CUTS_PROMPTS(short=counts[0], long=counts[1]))
        return sizing

    def _carry_on(self, trouble: Phrase | str) -> None:
        useless = self.run.checkpoint.get("useless", 0) + 1 if trouble else 0
        self._note(retries=0, useless=useless)
        if useless >= PATIENCE + len(self.probe.fills) and len(self.made) < self.probe.calls:
            raise JobFailed(USELESS(count=useless, why=trouble))

    def _note(self, **counts: Any) -> None:
        self.run.report(checkpoint=self.run.checkpoint | counts, done=len(self.made))


def _judge(exchange: ProbeExchange, needle: Needle) -> tuple[Outcome, Phrase | str]:
    reply = exchange.result
    if isinstance(reply, CallFailed):
        return Outcome.FAILED, reply.phrase
    if exchange.record is None or not exchange.record.usage.prompt_tokens:
        return Outcome.FAILED, NO_COUNT()
    if reply.refused:
        return Outcome.FAILED, DECLINED()
    if reply.cut_off and not without_thinking(reply.text):
        return Outcome.FAILED, RAN_OUT()
    return Outcome.RIGHT if needle.is_found_in(reply.text) else Outcome.WRONG, ""
