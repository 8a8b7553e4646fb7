"""What surrounds every page of a team: the menu, its tabs, the user's other teams and the banners."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from budgetui.base.jobs.sweep import worker_is_alive
from budgetui.base.teams.access import membership_of
from budgetui.base.teams.models import Role, Team

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

# By section, each entry with its pages. It opens the first, and several are shown as tabs.
MENU: "dict[StrOrPromise, dict[StrOrPromise, dict[str, StrOrPromise]]]" = {
    _("Spend"): {
        _("Overview"): {"reports:overview": _("Overview")},
        _("Explore"): {
            "reports:explore": _("Explore"),
            "reports:spikes": _("Spikes"),
            "reports:calls": _("Calls"),
        },
        _("Conversations"): {"conversations:list": _("Conversations")},
        _("What to cut"): {"savings:list": _("What to cut"), "savings:what_if": _("What if")},
        _("Months and bills"): {
            "reports:months": _("Months"),
            "bills:list": _("Bills"),
            "currency:rates": _("Currency"),
        },
        _("Drift"): {"reports:drift": _("Drift")},
        _("Budgets and alerts"): {
            "alerts:budgets": _("Budgets"),
            "alerts:list": _("Alerts"),
            "alerts:channels": _("Email and webhooks"),
        },
    },
    _("Data"): {
        _("Logs"): {"uploads:list": _("Logs")},
        _("Connect a tool"): {"uploads:sources": _("Live sources"), "uploads:tags": _("Tags")},
        _("Prices"): {"prices:list": _("Prices")},
    },
    _("Prompts"): {
        _("Profiles and rollouts"): {"profiles:list": _("Profiles"), "rollouts:list": _("Rollouts")},
        _("Samples and recall"): {
            "profiles:samples": _("Samples"),
            "tuning:sets": _("Sample sets"),
            "probes:list": _("Recall curves"),
            "probes:connections": _("Connections"),
        },
    },
    _("Team"): {
        _("Settings"): {
            "teams:settings": _("Settings"),
            "teams:members": _("Members"),
            "teams:keys": _("API keys"),
            "retention:settings": _("Retention"),
            "teams:audit": _("Audit"),
        }
    },
}
# These pages are views of the same calls, so the days and tags chosen on one go along to its other tabs.
_FILTERED = {"reports:explore", "reports:spikes", "reports:calls", "savings:list", "savings:what_if"}


@dataclass(frozen=True)
class Tab:
    label: "StrOrPromise"
    url: str


@dataclass
class MenuEntry:
    section: "StrOrPromise"
    name: "StrOrPromise"
    tabs: list[Tab]
    current: bool = False

    def nearness(self, path: str) -> int:
        return max((len(tab.url) for tab in self.tabs if path.startswith(tab.url)), default=0)


def _menu(team: Team, path: str) -> list[MenuEntry]:
    menu = [
        MenuEntry(
            section, name, [Tab(label, reverse(page, args=[team.slug])) for page, label in pages.items()]
        )
        for section, entries in MENU.items()
        for name, pages in entries.items()
    ]
    max(menu, key=lambda entry: entry.nearness(path)).current = True
    return menu


def _tabs(team: Team, path: str) -> list[Tab]:
    """Only a tab's own page shows them. The pages below it lead back by their crumbs."""
    groups = (entry.tabs for entry in _menu(team, path) if len(entry.tabs) > 1)
    return next((tabs for tabs in groups if any(tab.url == path for tab in tabs)), [])


def _tab_query(request: HttpRequest) -> str:
    if not (request.resolver_match and request.resolver_match.view_name in _FILTERED):
        return ""
    chosen = [(name, value) for name in ("from", "to", "tag") for value in request.GET.getlist(name) if value]
    return f"?{urlencode(chosen)}" if chosen else ""


def frame(request: HttpRequest) -> dict[str, Any]:
    membership = membership_of(request)
    if membership is None:
        return {}
    team = membership.team
    # Templates call what is callable, so a partial that shows none of these pays for none.
    return {
        "team": team,
        "can_edit": membership.allows(Role.EDITOR),
        "is_owner": membership.allows(Role.OWNER),
        "menu": lambda: _menu(team, request.path),
        "menu_tabs": lambda: _tabs(team, request.path),
        "tab_query": lambda: _tab_query(request),
        "other_teams": Team.objects.filter(memberships__user=membership.user_id).exclude(pk=team.pk),
        "worker_is_alive": worker_is_alive,
    }
