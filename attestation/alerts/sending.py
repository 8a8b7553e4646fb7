"""One attempt to send one alert, by email or to a webhook."""

import base64
import json
import secrets
import smtplib
import ssl
from dataclasses import dataclass
from datetime import UTC, datetime
from html import escape
from http import HTTPStatus

import httpx2
from django.conf import settings
from django.core.mail import EmailMessage
from django.utils.translation import gettext
from standardwebhooks import Webhook

from attestation.alerts.models import Alert
from budgetui.base.jobs.outbound import AddressRefused, guarded_client
from budgetui.phrases import Phrase, message_of, sentence

WEBHOOK_SECONDS = 10.0
_SECRET_PREFIX = "whsec_"

_NO_MAIL_SERVER = sentence(
    "delivery.no_mail_server", "This server has no mail server. Whoever runs it can set EMAIL_URL."
)
_ADDRESS_REFUSED = sentence("delivery.address_refused", "The mail server refused the address (%(code)s).")
_PASSWORD_REFUSED = sentence(
    "delivery.password_refused", "The mail server refused the user name or password in EMAIL_URL (%(code)s)."
)
_MAIL_ANSWERED = sentence("delivery.mail_answered", "The mail server answered %(code)s.")
_UNTRUSTED = sentence("delivery.untrusted", "The mail server's certificate is not trusted.")
_UNREACHABLE = sentence("delivery.unreachable", "The mail server could not be reached (%(error)s).")
_ACCEPTED = sentence("delivery.accepted", "The mail server accepted it.")
_TIMED_OUT = sentence("delivery.timed_out", "No answer within %(seconds)s seconds.")
_NOT_CONNECTED = sentence(
    "delivery.not_connected", "The connection failed. Check the URL and its certificate."
)
_ANSWERED = sentence("delivery.answered", "Answered %(code)s.")
_REDIRECTED = sentence("delivery.redirected", "Answered %(code)s, a redirect. Redirects are not followed.")


class NotSent(Exception):
    """The reason goes in the delivery log, so it never quotes an address's path or a server's answer."""

    def __init__(self, reason: Phrase | str, *, may_pass: bool) -> None:
        super().__init__(reason)
        self.may_pass = may_pass


@dataclass(frozen=True)
class Notice:
    id: str  # the same for every attempt, so that a receiver can drop a repeat
    alert: Alert

    @property
    def heading(self) -> str:
        return " ".join(f"[{self.alert.team.name}] {self.alert.shown_title}".split())


def send_email(notice: Notice, recipient: str) -> Phrase:
    if not settings.EMAIL_CONFIGURED:
        raise NotSent(_NO_MAIL_SERVER(), may_pass=False)
    alert = notice.alert
    body = f"{alert.shown_title}\n\n{alert.shown_detail}\n\n{alert.url}\n"
    headers = {"Message-ID": f"<{notice.id}@budgetui>", "Auto-Submitted": "auto-generated"}
    try:
        EmailMessage(notice.heading, body, to=[recipient], headers=headers).send()
    except smtplib.SMTPRecipientsRefused as error:
        code = min(code for code, _ in error.recipients.values())
        raise NotSent(_ADDRESS_REFUSED(code=code), may_pass=code < 500) from None
    except smtplib.SMTPResponseException as error:
        reason = _PASSWORD_REFUSED if isinstance(error, smtplib.SMTPAuthenticationError) else _MAIL_ANSWERED
        raise NotSent(reason(code=error.smtp_code), may_pass=error.smtp_code < 500) from None
    except ssl.SSLCertVerificationError:
        raise NotSent(_UNTRUSTED(), may_pass=True) from None
    except OSError as error:
        raise NotSent(_UNREACHABLE(error=type(error).__name__), may_pass=True) from None
    return _ACCEPTED()


def new_secret() -> str:
    return _SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def send_webhook(notice: Notice, url: str, secret: str) -> Phrase:
    body = _payload(notice)
    headers = {"Content-Type": "application/json", **_signed(notice.id, body, secret)}
    try:
        # Only the status is wanted, so the answer's body is never read.
        with (
            guarded_client(timeout=WEBHOOK_SECONDS) as client,
            client.stream("POST", url, content=body, headers=headers) as answer,
        ):
            status = answer.status_code
    except AddressRefused as refusal:
        raise NotSent(message_of(refusal), may_pass=False) from None
    except httpx2.TimeoutException:
        raise NotSent(_TIMED_OUT(seconds=f"{WEBHOOK_SECONDS:g}"), may_pass=True) from None
    except httpx2.HTTPError:
        raise NotSent(_NOT_CONNECTED(), may_pass=True) from None
    if answer.is_success:
        return _ANSWERED(code=status)
    if answer.is_redirect:
        raise NotSent(_REDIRECTED(code=status), may_pass=False)
    busy = status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
    raise NotSent(_ANSWERED(code=status), may_pass=busy or answer.is_server_error)


def _payload(notice: Notice) -> bytes:
    """`text` is for people, in the destination's language. `alert` is for programs, in English."""
    alert = notice.alert
    # Slack reads &, < and > as markup, with which a model's name could ping a whole channel.
    words = escape(f"{notice.heading}\n{alert.shown_detail}", quote=False)
    label = gettext("Open in budgetui")
    facts = {name: getattr(alert, name) for name in ("kind", "title", "detail", "url")}
    facts |= {"team": alert.team.slug, "raised_at": alert.raised_at.isoformat()}
    return json.dumps({"text": f"{words}\n<{alert.url}|{label}>", "alert": facts}).encode()


def _signed(message_id: str, body: bytes, secret: str) -> dict[str, str]:
    """The headers of the Standard Webhooks specification."""
    now = datetime.now(UTC)
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(message_id, now, body),
    }
