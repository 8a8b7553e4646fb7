from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from attestation.prices.book import book_for
from budgetui.base.teams import audit
from budgetui.base.teams.access import team_page, user_of
from budgetui.base.teams.models import Role, Team, Topic
from budgetui.catalog.names import Kind
from budgetui.catalog.windows import COMMON_MODELS
from budgetui.figures import money
from budgetui.phrases import sentence
from budgetui.prompts.probes.calls import PAGE_SECONDS, THINKING_TOKENS, call
from budgetui.prompts.probes.connection_form import ConnectionForm
from budgetui.prompts.probes.endpoint import CallFailed
from budgetui.prompts.probes.models import Connection
from budgetui.prompts.profiles.models import TeamProfile

ADDED = sentence("audit.connection_added", "Added the connection %(name)s at %(address)s")
CHANGED = sentence("audit.connection_changed", "Changed the connection %(name)s at %(address)s")
REKEYED = sentence(
    "audit.connection_rekeyed", "Changed the connection %(name)s at %(address)s, with a new key"
)
UNKEYED = sentence(
    "audit.connection_unkeyed", "Changed the connection %(name)s at %(address)s, and removed its key"
)
DELETED = sentence("audit.connection_deleted", "Deleted the connection %(name)s")


@team_page()
def index(request: HttpRequest, team: Team) -> HttpResponse:
    published = {profile: profile.published.settings for profile in TeamProfile.objects.filter(team=team)}
    rows = [
        (
            c,
            [
                profile
                for profile, s in published.items()
                if c.name in (s.ranking_connection, s.summary_connection)
            ],
        )
        for c in Connection.objects.filter(team=team)
    ]
    return render(request, "probes/connections.html", {"rows": rows})


@team_page(view=Role.OWNER, change=Role.OWNER)
@sensitive_post_parameters("key")
def edit(request: HttpRequest, team: Team, pk: int | None = None) -> HttpResponse:
    connection = Connection(team=team) if pk is None else get_object_or_404(Connection, team=team, pk=pk)
    form = ConnectionForm(request.POST if request.method == "POST" else None, instance=connection)
    if not form.is_valid():
        return render(request, "probes/connection_form.html", {"form": form, "models": COMMON_MODELS})
    with transaction.atomic():
        form.save()
        changed = REKEYED if form["key"].data else UNKEYED if form.cleaned_data.get("forget_key") else CHANGED
        done = (changed if pk else ADDED)(name=str(connection), address=connection.address)
        audit.record(team, user_of(request), Topic.CONNECTIONS, done)
    messages.success(
        request, gettext("Saved %(name)s. Test it to see that it answers.") % {"name": connection.name}
    )
    return redirect("probes:connections", team.slug)


@team_page()
@require_POST
def test(request: HttpRequest, team: Team, pk: int) -> HttpResponse:
    connection = get_object_or_404(Connection, team=team, pk=pk)
    asked = connection.model
    exchange = call(
        connection,
        asked,
        "Reply with OK.",
        max_tokens=THINKING_TOKENS,
        purpose="connection test",
        timeout=PAGE_SECONDS,
    )
    served = exchange.record.served if exchange.record else None
    values = {"name": connection.name, "served": served, "asked": asked, "cost": money(exchange.cost)}
    cost = (
        gettext("Its cost is not known.") if exchange.cost is None else gettext("It cost %(cost)s.") % values
    )
    if isinstance(exchange.result, CallFailed):
        said = gettext("%(name)s does not work.")
        messages.error(request, f"{said % values} {exchange.result}")
    elif book_for(team).kind(asked, served) is Kind.SUBSTITUTED:
        said = gettext("%(name)s works, but %(served)s answered instead of %(asked)s.")
        messages.warning(request, f"{said % values} {cost}")
    else:
        said = (
            gettext("%(name)s works: %(served)s answered.")
            if served
            else gettext("%(name)s works: an unnamed model answered.")
        )
        messages.success(request, f"{said % values} {cost}")
    return redirect("probes:connections", team.slug)


@team_page(change=Role.OWNER)
@require_POST
@transaction.atomic
def delete(request: HttpRequest, team: Team, pk: int) -> HttpResponse:
    connection = get_object_or_404(Connection, team=team, pk=pk)
    audit.record(team, user_of(request), Topic.CONNECTIONS, DELETED(name=str(connection)))
    connection.delete()
    messages.success(request, gettext("Deleted %(name)s and its key.") % {"name": connection.name})
    return redirect("probes:connections", team.slug)
