"""Keeps the page to the person who started it: other sites in their browser and other users of the machine stay out."""

import secrets
from urllib.parse import urlsplit

from flask import Flask, Response, abort, redirect, request
from flask.typing import ResponseReturnValue

LOOPBACK_NAMES = ("127.0.0.1", "localhost")

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",  # no scan stays behind in the browser's cache
}


def refuse_strangers() -> None:
    """Refuse a request that names another host, as after DNS rebinding, or that another site has made."""
    # Any port will do, so that the page works through an SSH tunnel.
    if urlsplit(f"//{request.host}").hostname not in LOOPBACK_NAMES:
        abort(403, "this page answers only to 127.0.0.1 and localhost")
    own_origin = f"http://{request.host}"
    is_own_site = request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
    if request.headers.get("Origin", own_origin) != own_origin or not is_own_site:
        abort(403, "this page does not answer other sites; paste its address into the browser")


def add_ticket(app: Flask, url: str) -> str:
    """Return a secret path that leads to `url` the first time that it is asked for."""
    path, unused = f"/open-{secrets.token_urlsafe(16)}", iter([url])

    @app.get(path)
    def use_ticket() -> ResponseReturnValue:
        return redirect(next(unused, None) or abort(404))

    return path


def add_headers(response: Response) -> Response:
    """Forbid the browser to fetch from elsewhere, to frame the page or to keep a copy."""
    response.headers.update(_HEADERS)
    return response
