from django.urls import include, path

from budgetui.api import api
from budgetui.jobs.views import healthz

team_pages = [
    path("", include(f"{app}.urls"))
    for app in (
        "attestation.reports",
        "attestation.uploads",
        "attestation.prices",
        "attestation.bills",
        "attestation.alerts",
        "budgetui.profiles",
        "budgetui.tuning",
        "budgetui.probes",
        "budgetui.demo",
        "budgetui.jobs",
        "budgetui.teams",
    )
]

urlpatterns = [
    path("healthz", healthz, name="healthz"),
    path("api/v1/", api.urls),
    path("t/<slug:team>/", include(team_pages)),
    path("", include("budgetui.teams.account_urls")),
]

handler400 = "budgetui.pages.errors.bad_request"
handler403 = "budgetui.pages.errors.forbidden"
handler404 = "budgetui.pages.errors.not_found"
handler500 = "budgetui.pages.errors.server_error"
