from importlib import import_module

from django.apps import AppConfig


class AlertsConfig(AppConfig):
    name = "attestation.alerts"

    def ready(self) -> None:
        import_module("attestation.alerts.tasks")
