"""Opening the install that the environment points to, for the commands that need its database."""

import fcntl
import os

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import DatabaseError

from budgetui.cli.errors import InputError


def open_install(*, migrate: bool = True) -> None:
    """Set Django up, and bring the database to this version's tables. Import models only after this."""
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "budgetui.settings")
    try:
        django.setup()
        if migrate:
            with (settings.DATA_DIR / "migration.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                call_command("migrate", verbosity=0, skip_checks=True)
    except (OSError, DatabaseError, ImproperlyConfigured) as error:
        raise InputError(f"The data folder or database cannot be opened: {error}") from error
