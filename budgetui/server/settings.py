"""Every setting comes from the environment. docs/reference.md lists them."""

import os
from datetime import timedelta
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from budgetui.limits import limits
from budgetui.server.data_folder import last_address

env = environ.Env()

PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries templates/ and static/ inside the package; a checkout has them beside it.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent
DATA_DIR = Path(env.str("BUDGETUI_DATA_DIR", "") or "~/.budgetui").expanduser().resolve()

DEBUG = env.bool("BUDGETUI_DEBUG", False)
# SECRET_KEY is set in `apps.py`, to this or else the data folder's, so that importing this makes no file.
# Not `env.str`, which takes a value that starts with "$" for the name of another variable.
GIVEN_SECRET_KEY = os.environ.get("BUDGETUI_SECRET_KEY", "").strip()
if 0 < len(GIVEN_SECRET_KEY) < 16:
    raise ImproperlyConfigured("BUDGETUI_SECRET_KEY is too short. Make one with `openssl rand -hex 32`.")

# Address and TLS

BASE_URL: str = env.str("BUDGETUI_BASE_URL", "").rstrip("/") or last_address(DATA_DIR)
BEHIND_TLS_PROXY = BASE_URL.startswith("https://")
ALLOWED_HOSTS = [
    urlsplit(BASE_URL).hostname or "",
    *env.list("BUDGETUI_ALLOWED_HOSTS", default=[]),
    *("localhost", "127.0.0.1", "[::1]"),
]
CSRF_TRUSTED_ORIGINS = [BASE_URL]
CSRF_FAILURE_VIEW = "budgetui.base.pages.errors.stale_form"
ALLOW_PRIVATE_ADDRESSES: list[str] = env.list("BUDGETUI_ALLOW_PRIVATE_ADDRESSES", default=[])

if BEHIND_TLS_PROXY:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_REDIRECT_EXEMPT = [r"^healthz$", r"^metrics$"]
    SECURE_HSTS_SECONDS = 30 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "script-src": ["'self'"],
        # Plotly writes style elements, and bars take their width from a style attribute.
        "style-src": ["'self'", "'unsafe-inline'"],
        "img-src": ["'self'", "data:", "blob:"],
        "object-src": ["'none'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
    }
}

# Apps

INSTALLED_APPS = [
    "budgetui.server",
    "budgetui.server.demo",
    "budgetui.prompts.probes",
    "budgetui.prompts.tuning",
    "budgetui.prompts.rollouts",
    "budgetui.prompts.profiles",
    "attestation.alerts",
    "attestation.bills",
    "attestation.reports",
    "attestation.currency",
    "attestation.uploads",
    "attestation.price_pages",
    "attestation.prices",
    "attestation.price_lists",
    "attestation",
    "budgetui.base.jobs",
    "budgetui.base.teams",
    "budgetui.base.pages",
    "budgetui.base.pages.static_files.StaticFilesConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.humanize",
    "django.forms",
    "django_htmx",
    "ninja",
    "axes",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "budgetui.server.monitoring.access_log",
    "csp.middleware.CSPMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "budgetui.base.teams.language.browsers_language",
    "budgetui.base.pages.middleware.refuse_unusable_requests",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "budgetui.base.teams.access.end_password_sessions",
    "budgetui.base.teams.language.chosen_language",
    "budgetui.base.teams.submissions.forms_act_once",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "budgetui.server.keyed_exports.KeyedExports",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "budgetui.server.urls"
WSGI_APPLICATION = "budgetui.server.wsgi.application"
FORM_RENDERER = "django.forms.renderers.TemplatesSetting"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "budgetui.base.pages.templatetags.pages",
                "budgetui.base.pages.templatetags.pieces",
                "django.templatetags.i18n",
                "django.templatetags.static",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "budgetui.base.teams.access.ways_in",
                "budgetui.server.navigation.frame",
            ],
        },
    }
]
TIME_ZONE = "UTC"
LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("ja", "日本語")]
LOCALE_PATHS = [ASSETS / "locale"]
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
FORMAT_MODULE_PATH = "budgetui.base.pages.formats"

# Storage

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
_database: dict[str, Any] = (
    env.db() if env.str("DATABASE_URL", "") else {"ENGINE": "django.db.backends.sqlite3"}
)
if _database["ENGINE"].endswith("sqlite3"):
    _database.setdefault("NAME", str(DATA_DIR / "budgetui.sqlite3"))
    _database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA journal_size_limit=67108864",
    }
DATABASES = {"default": _database | {"CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True}}

MEDIA_ROOT = DATA_DIR / "files"
FILE_UPLOAD_HANDLERS = [
    "budgetui.base.pages.bodies.SmallFileHandler",
    "budgetui.base.pages.bodies.NamelessFileHandler",
]
FILE_UPLOAD_PERMISSIONS = 0o600
DATA_UPLOAD_MAX_NUMBER_FILES = 1000
# Form encoding writes a byte as up to three.
DATA_UPLOAD_MAX_MEMORY_SIZE = 3 * limits.sample_bytes

STATIC_URL = "/static/"
STATIC_ROOT = DATA_DIR / "static"
STATICFILES_DIRS = [ASSETS / "static", ("plotly", str(files("plotly") / "package_data"))]
STORAGES = {
    "default": {"BACKEND": "django.core.files.storage.FileSystemStorage"},
    "staticfiles": {"BACKEND": "budgetui.base.pages.static_storage.StaticStorage"},
}

# Signing in

AUTH_USER_MODEL = "teams.User"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword")
]
OIDC_ISSUER: str = env.str("BUDGETUI_OIDC_ISSUER", "")
OIDC_CLIENT_ID: str = env.str("BUDGETUI_OIDC_CLIENT_ID") if OIDC_ISSUER else ""
OIDC_CLIENT_SECRET: str | None = env.str("BUDGETUI_OIDC_CLIENT_SECRET", "") or None
OIDC_NAME: str = env.str("BUDGETUI_OIDC_NAME", "")
PASSWORDS = env.bool("BUDGETUI_PASSWORDS", True)
LOGIN_URL = LOGOUT_REDIRECT_URL = "accounts:sign-in"
LOGIN_REDIRECT_URL = "accounts:home"
PASSWORD_RESET_TIMEOUT = 24 * 3600
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_RESET_ON_SUCCESS = AXES_DISABLE_ACCESS_LOG = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = AXES_VERBOSE = False
AXES_USERNAME_CALLABLE = "budgetui.base.teams.lockout.attempted_email"
AXES_CLIENT_IP_CALLABLE = "budgetui.base.teams.lockout.client_address"
AXES_LOCKOUT_TEMPLATE = "accounts/locked_out.html"

# Mail

EMAIL_CONFIGURED = bool(env.str("EMAIL_URL", ""))
if EMAIL_CONFIGURED:
    vars().update(env.email_url())
EMAIL_TIMEOUT = 15
DEFAULT_FROM_EMAIL = env.str("BUDGETUI_FROM_EMAIL", f"budgetui@{urlsplit(BASE_URL).hostname}")

# Jobs

LEASE_SECONDS = env.float("BUDGETUI_LEASE_SECONDS", 30)
SWEEP_SECONDS = LEASE_SECONDS / 3
CELERY_BROKER_URL = env.str("CELERY_BROKER_URL", "") or f"sqla+sqlite:///{DATA_DIR / 'broker.sqlite3'}"
# A page must not wait for a broker that is down: the sweep sends the job later.
CELERY_BROKER_TRANSPORT_OPTIONS = {"max_retries": 0}
CELERY_TASK_PUBLISH_RETRY = False
CELERY_TASK_DEFAULT_QUEUE = env.str("BUDGETUI_QUEUE", "budgetui")
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_POOL = "threads"
CELERY_WORKER_CONCURRENCY = 16
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_BEAT_SCHEDULER = "celery.beat:Scheduler"
CELERY_BEAT_SCHEDULE = {"sweep": {"task": "budgetui.sweep", "schedule": SWEEP_SECONDS}}

# Hosts that are given the secret key and both services need share no folder.
if GIVEN_SECRET_KEY and "postgresql" in _database["ENGINE"] and CELERY_BROKER_URL.startswith("redis"):
    STORAGES["default"] = {"BACKEND": "attestation.storage.redis_files.RedisStorage"}

# Monitoring

METRICS_TOKEN: str = env.str("BUDGETUI_METRICS_TOKEN", "")
ACCESS_LOG = env.bool("BUDGETUI_ACCESS_LOG", False)
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}, "budgetui.access": {"level": "INFO"}},
}
