from django.apps import AppConfig


class ProbesConfig(AppConfig):
    name = "budgetui.probes"

    def ready(self) -> None:
        from budgetui.probes.methods import ConnectionMethods, connection_names
        from budgetui.probes.preview import curve_for
        from budgetui.profiles.extensions import provide_connections, provide_curves

        provide_curves(curve_for)
        provide_connections(connection_names, ConnectionMethods)
