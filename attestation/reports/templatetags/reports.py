from decimal import Decimal
from itertools import groupby
from typing import NamedTuple
from urllib.parse import urlencode

from django import template
from django.template import RequestContext
from django.utils.html import format_html
from django.utils.translation import gettext, gettext_lazy

from attestation.currency.currencies import DOLLARS, Currency
from attestation.months import day_name
from attestation.queries.totals import calls_kept_from
from attestation.reports import wording
from attestation.reports.query import query_of
from attestation.reports.reviews import calls_are_changing
from attestation.reports.selection import Selection
from budgetui.catalog.names import Kind
from budgetui.figures import MINUS
from budgetui.ledger.costs import Line
from budgetui.ledger.filters import Filter
from budgetui.ledger.money import as_text
from budgetui.ledger.routes import Route
from budgetui.ledger.sums import Sums
from budgetui.limits import limits

PAGING = ("page", "older", "newer")
EXTRA_WORK = {
    "advisor": gettext_lazy("Advisor: %(model)s"),
    "compaction": gettext_lazy("Compaction: %(model)s"),
    "declined": gettext_lazy("Declined attempt: %(model)s"),
}


class PricedWork(NamedTuple):
    title: str
    source: str
    lines: list[Line]


register = template.Library()
register.filter("sorted", lambda names: sorted(names))
register.filter("tag", lambda call, key: call.tags.get(key, ""))
register.filter(calls_are_changing)
register.filter(calls_kept_from)
register.filter(day_name)
for _in_words in (
    wording.at_least,
    wording.call_count,
    wording.drift_rate,
    wording.duration,
    wording.has_price,
    wording.lacks_usage,
    wording.route_label,
):
    register.filter(_in_words)


@register.simple_tag(takes_context=True)
def amount(context: RequestContext, value: Decimal, signed: bool = False) -> str:
    """In the context's `currency`, and rounded unless the reader asked for every digit."""
    currency = context.get("currency") or DOLLARS
    exact = currency.exact_money(value)
    text = exact if context.request.GET.get("exact") else currency.money(value)
    sign = "+" if signed and value > 0 else ""
    return format_html('<data value="{}" title="{}">{}</data>', as_text(value), exact, sign + text)


@register.simple_tag
def lower_bound(sums: Sums) -> str:
    title = gettext("At least: part of this has no price, or logged no usage")
    return format_html('<abbr title="{}">≥</abbr> ', title) if sums.is_lower_bound else ""


@register.simple_tag
def kind_badge(route: Route) -> str:
    if route.expected:
        return format_html('<span class="badge info">{}</span>', gettext("Expected fallback"))
    status = "badge warn" if route.kind is Kind.SUBSTITUTED else "badge"
    return format_html('<span class="{}">{}</span>', status, kind_name(route.kind))


@register.inclusion_tag("reports/parts/switch.html", takes_context=True)
def switch(
    context: RequestContext, label: str, usual: str, other: str, name: str, value: str, anchor: str = ""
) -> dict[str, object]:
    """Two ways to show a list, from its first page. The other one is `name=value` in the URL."""
    request = context.request
    kept = [(key, each) for key, own in request.GET.lists() if key not in (name, *PAGING) for each in own]
    urls = [request.path + query_of(Filter(), [*kept, *more]) + anchor for more in ([], [(name, value)])]
    is_other = request.GET.get(name) == value
    return {"label": label, "ways": [(usual, urls[0], not is_other), (other, urls[1], is_other)]}


@register.inclusion_tag("uploads/dropzone.html")
def dropzone() -> dict[str, object]:
    return {"most_bytes": limits.upload_bytes, "too_large": limits.exceeded("upload_bytes")}


@register.filter
def written_in(value: Decimal, currency: Currency) -> str:
    return currency.money(value)


@register.filter
def payable_in(value: Decimal, currency: Currency) -> str:
    """For an amount that is already rounded, such as a statement's."""
    return currency.exact_money(value)


@register.filter
def signed_number(count: int) -> str:
    return f"{count:+,}".replace("-", MINUS) if count else "0"


@register.filter
def signed_percent(share: Decimal) -> str:
    return ("+" if share > 0 else MINUS if share else "") + f"{abs(share):,.0%}"


@register.filter
def css_percent(share: Decimal | None) -> str:
    return f"{share or 0:.1%}"


@register.filter
def kind_name(kind: Kind) -> str:
    return str(wording.KIND_NAMES[kind])


@register.filter
def only_url(selection: Selection, mark: str) -> str:
    return selection.but(only=mark).calls_url


@register.filter
def conversation_url(selection: Selection, name: str) -> str:
    return selection.conversation_url(name)


@register.simple_tag
def tagged_url(selection: Selection, key: str, value: str) -> str:
    return selection.but(tags=tuple((dict(selection.where.tags) | {key: value}).items())).here


@register.filter
def kind_url(selection: Selection, kind: str) -> str:
    return selection.but(kind=kind).calls_url


@register.simple_tag
def only_query(**values: str) -> str:
    """Unlike `querystring`, it carries nothing over from this page's address."""
    return f"?{urlencode(values, safe='/')}"


@register.filter
def unverified_calls(sums: Sums) -> int:
    return sums.calls - sums.verified_calls


@register.filter
def by_work(lines: list[Line]) -> list[PricedWork]:
    """A call's arithmetic, under a heading for each model and rate that had a part in it."""
    groups = groupby(lines, key=lambda line: (line.part, line.model, line.source))
    return [
        PricedWork(EXTRA_WORK.get(part, "%(model)s") % {"model": model}, source, list(own))
        for (part, model, source), own in groups
    ]
