from django.apps import AppConfig


class ProfilesConfig(AppConfig):
    name = "budgetui.profiles"

    def ready(self) -> None:
        from attestation.reports.markers import marker_source
        from budgetui.profiles.lifecycle import add_built_in
        from budgetui.profiles.markers import publications
        from budgetui.teams.signals import team_created

        team_created.connect(add_built_in)
        marker_source(publications)
