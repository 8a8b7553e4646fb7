from django.urls import path, register_converter

from attestation.months import Month
from attestation.reports.views import calls, drift, explore, months, overview, sign_off, spike, statement


class MonthConverter:
    regex = "2[01][0-9]{2}-[01][0-9]"

    def to_python(self, text: str) -> Month:
        return Month.parse(text)

    def to_url(self, month: Month | str) -> str:
        return str(month)


register_converter(MonthConverter, "month")

app_name = "reports"
urlpatterns = [
    path("", overview.overview, name="overview"),
    path("explore/", explore.explore, name="explore"),
    path("explore/export.csv", explore.export, name="explore_csv"),
    path("explore/spikes/", spike.spike_list, name="spikes"),
    path("explore/day/", spike.spike_page, name="spike"),
    path("drift/", drift.drift, name="drift"),
    path("months/", months.month_list, name="months"),
    path("months/<month:month>/", months.month_page, name="month"),
    path("months/<month:month>/summary.csv", months.summary_export, name="month_csv"),
    path("months/<month:month>/days.csv", months.daily_export, name="days_csv"),
    path("months/<month:month>/statement/", statement.statement, name="statement"),
    path("months/<month:month>/statement.csv", statement.export, name="statement_csv"),
    path("months/<month:month>/review/", sign_off.review, name="review"),
    path("months/<month:month>/notes/", sign_off.add_note, name="add_note"),
    path("months/notes/<int:pk>/delete/", sign_off.delete_note, name="delete_note"),
    path("calls/", calls.call_list, name="calls"),
    path("calls/export.csv", calls.export, name="calls_csv"),
    path("calls/<int:pk>/", calls.call_page, name="call"),
]
