from django.apps import AppConfig


class PricesConfig(AppConfig):
    name = "attestation.prices"
