"""What to cut's links to the editor, such as to a profile that keeps prompts under a long-context tier."""

from urllib.parse import urlencode

from django.urls import reverse
from django.utils.translation import gettext

from attestation.savings.hooks import profile_editor, profile_to_cap
from budgetui.base.pages.charts import Cell
from budgetui.base.teams.models import Team
from budgetui.catalog.tokenizers import tokenizer_for
from budgetui.catalog.windows import window_of
from budgetui.figures import number
from budgetui.prompts.profiles.models import TeamProfile

# Where tokens are estimated, the provider may count a tenth more than the allocator.
SAFE_PERCENT = 90
LARGE_WINDOW = 1_000_000


@profile_editor.add
def editor_url(team: Team, name: str, model: str) -> str | None:
    if (profile := TeamProfile.named(team, name)) is None:
        return None
    return f"{reverse('profiles:edit', args=[team.slug, profile.pk])}?{urlencode({'model': model})}"


@profile_to_cap.add
def link_to_profile(team: Team, model: str, tokens: int, used: str) -> Cell | None:
    """The calls' own profile, or else the roomiest that is within the tier, or else the nearest to it."""
    cap = tokens if tokenizer_for(model).exact else tokens * SAFE_PERCENT // 100
    # These calls were longer than the tier, so a listed window below it was not theirs.
    window = listed if (listed := window_of(model) or 0) > tokens else LARGE_WINDOW
    own = TeamProfile.named(team, used)
    offered = [own] if own else TeamProfile.objects.filter(team=team, archived=False)
    budgets = {profile: profile.published.settings.budget(window) for profile in offered}
    if not budgets:
        return None
    profile = min(budgets, key=lambda each: (budgets[each] > cap, abs(cap - budgets[each])))
    query: dict[str, object] = {"model": model}
    if budgets[profile] > cap:
        text = gettext("Open the profile “%(name)s” with a cap of %(tokens)s tokens")
        query["max_tokens"] = cap
    else:
        text = gettext("Open the profile “%(name)s”, which now keeps a request within %(tokens)s tokens")
    url = reverse("profiles:edit", args=[team.slug, profile.pk])
    values = {"name": profile.name, "tokens": number(min(cap, budgets[profile]))}
    return Cell(text % values, f"{url}?{urlencode(query)}")
