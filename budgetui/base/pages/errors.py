"""Refusals, in the form that the caller reads: JSON for the API, a line for htmx, a page otherwise."""

import errno
import sys

from django.db import OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.translation import gettext

from budgetui.limits import limits


def refusal(request: HttpRequest, status: int, title: str, detail: str) -> HttpResponse:
    if request.path.startswith("/api/") or request.headers.get("HX-Request"):
        return JsonResponse({"detail": detail}, status=status)
    # Without the request, so that no context processor needs a database that may be the fault.
    page = render_to_string("pages/error.html", {"title": title, "detail": detail})
    return HttpResponse(page, status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    details = {
        "BadRequest": str(exception),
        "DisallowedHost": gettext("This server has another host name. Set BUDGETUI_BASE_URL to its URL."),
        "RequestDataTooBig": str(limits.exceeded("sample_bytes")),
        "TooManyFilesSent": gettext("Send at most 1,000 files at a time."),
    }
    detail = details.get(type(exception).__name__, gettext("The request could not be read."))
    return refusal(request, 400, gettext("That request cannot be used"), detail)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refusal(
        request, 403, gettext("Not allowed"), str(exception) or gettext("Your role does not allow this.")
    )


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return refusal(
        request,
        403,
        gettext("The form has expired"),
        gettext("Go back, reload the page and try again. What you typed is kept."),
    )


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    detail = gettext("There is nothing at this URL. It may have been deleted, or belong to another team.")
    return refusal(request, 404, gettext("Not found"), detail)


def server_error(request: HttpRequest) -> HttpResponse:
    error = sys.exception()
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return refusal(
            request,
            507,
            gettext("The disk is full"),
            gettext("The server's disk is full. Nothing was saved."),
        )
    if isinstance(error, MemoryError):
        detail = gettext("The server has too little memory for this. Choose fewer days, or add a filter.")
        return refusal(request, 503, gettext("That is too much at once"), detail)
    if isinstance(error, OperationalError):
        detail = gettext("The database is unreachable, busy or full. Nothing was saved; try again shortly.")
        return refusal(request, 503, gettext("The database is not available"), detail)
    return refusal(
        request, 500, gettext("Something went wrong"), gettext("The fault is in the server's log.")
    )
