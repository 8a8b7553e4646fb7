"""Editing a profile's draft, and publishing it."""

import json
from collections.abc import Mapping
from typing import Any, TypedDict

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext

from attestation.alerts.models import Budget
from budgetui.base.teams import audit
from budgetui.base.teams.models import ApiKey, Topic, User
from budgetui.context.profile import Profile
from budgetui.phrases import Sentence, sentence
from budgetui.prompts.profiles import diff, hooks
from budgetui.prompts.profiles.models import ProfileVersion, TeamProfile

CHANGED = sentence("audit.draft.changed", "Changed the draft of %(profile)s: %(changes)s")
RESTORED = sentence(
    "audit.draft.restored", "Put version %(number)s back into the draft of %(profile)s: %(changes)s"
)
PROPOSED = sentence("audit.draft.proposed", "Took a proposal into the draft of %(profile)s: %(changes)s")
PUBLISHED = sentence("audit.draft.published", "Published version %(number)s of %(profile)s")


class Evidence(TypedDict):
    """Why a draft was given some values."""

    explanation: str
    link: str
    values: dict[str, Any]


class Refused(ValueError):
    """A change that cannot be made. The message is for the user."""


class Conflict(Refused):
    """Someone else changed the profile after this user saw it."""


def holds(evidence: Evidence, settings: Profile) -> bool:
    return settings.changed(**evidence["values"]) == settings


@transaction.atomic
def save(profile: TeamProfile, settings: Profile, *, seen: Profile, user: User) -> None:
    """Replace the draft, unless it is no longer what this user had `seen`."""
    lock(profile)
    if profile.working != settings:
        check_unchanged(profile, seen)
        _write(profile, settings, user, CHANGED)


@transaction.atomic
def restore(profile: TeamProfile, version: ProfileVersion, *, seen: Profile, user: User) -> None:
    """Make the draft a copy of a version. Restoring the published one discards the draft."""
    lock(profile)
    check_unchanged(profile, seen)
    profile.evidence = [evidence for evidence in version.evidence if holds(evidence, version.settings)]
    _write(profile, version.settings, user, RESTORED, number=version.number)


@transaction.atomic
def propose(
    profile: TeamProfile, values: Mapping[str, Any], *, user: User, explanation: str, link: str
) -> None:
    """Lay values over the draft. The explanation and the link to its evidence stay through publishing."""
    lock(profile)
    settings = profile.working.changed(**{**values, "name": None, "version": None})
    stated = {field: value for field, value in settings.to_json().items() if field in values}
    standing = [old for old in profile.evidence if holds(old, settings) and old["link"] != link]
    profile.evidence = [*standing, Evidence(explanation=explanation, link=link, values=stated)]
    _write(profile, settings, user, PROPOSED)


@transaction.atomic
def publish(profile: TeamProfile, *, seen: Profile, user: User, note: str) -> ProfileVersion:
    lock(profile)
    if profile.draft is None:
        why = gettext("There is no draft any more. Version %(number)s is published.")
        raise Conflict(why % {"number": profile.published.number})
    check_unchanged(profile, seen)
    return publish_values(profile, seen, actor=user, note=note, evidence=profile.evidence)


def publish_values(
    profile: TeamProfile, settings: Profile, *, actor: User | ApiKey, note: str, evidence: list[Evidence]
) -> ProfileVersion:
    """Under the profile's lock. A draft with other values stays a draft."""
    hooks.publishing(profile)
    version = add_version(profile, settings, author=author_of(actor), note=note, evidence=evidence)
    if profile.working == version.settings:
        profile.draft = None
        profile.evidence = [piece for piece in profile.evidence if holds(piece, settings)]
        profile.save(update_fields=["draft", "evidence"])
    audit.record(profile.team, actor, Topic.PROFILES, PUBLISHED(number=version.number, profile=profile))
    return version


def author_of(actor: User | ApiKey) -> str:
    return actor.email if isinstance(actor, User) else str(actor.label)


def add_version(profile: TeamProfile, settings: Profile, **about: Any) -> ProfileVersion:
    return ProfileVersion.objects.create(
        team=profile.team,
        profile=profile,
        number=profile.versions.count() + 1,
        values=settings.changed(name=None, version=None).to_json(),
        budget=Budget.objects.filter(team=profile.team, name=settings.follows_budget).first(),
        **about,
    )


def lock(profile: TeamProfile) -> None:
    """Hold the profile until the transaction ends, and refuse one that is archived."""
    profile.refresh_from_db(from_queryset=TeamProfile.objects.select_for_update())
    if profile.archived:
        why = gettext("%(profile)s is archived. Bring it back before you change it.")
        raise Refused(why % {"profile": profile})


def check_unchanged(profile: TeamProfile, seen: Profile) -> None:
    if profile.working != seen:
        why = gettext("%(who)s changed %(profile)s after you opened this page.")
        raise Conflict(why % {"who": profile.edited_by or gettext("Someone"), "profile": profile})


def _write(profile: TeamProfile, settings: Profile, user: User, action: Sentence, **values: object) -> None:
    changes = diff.listed(diff.between(profile.working, settings))
    profile.draft = None if settings == profile.published.settings else settings.to_json()
    profile.edited_by, profile.edited_at = user.email, timezone.now()
    profile.save(update_fields=["draft", "evidence", "edited_by", "edited_at"])
    audit.record(profile.team, user, Topic.PROFILES, action(profile=profile, changes=changes, **values))


def sealed(settings: Profile) -> str:
    """The values that a page showed, for it to send back so that a change since then is noticed."""
    return json.dumps(settings.to_json())
