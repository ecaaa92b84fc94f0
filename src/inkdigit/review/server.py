"""Puts the page together and serves it on the loopback interface."""

import logging
import secrets
import socket

from flask import Blueprint, Flask, Response, render_template
from waitress import create_server
from werkzeug.exceptions import HTTPException, NotFound

from inkdigit.core.errors import InkdigitError
from inkdigit.review import guards
from inkdigit.review.routes.checking import CheckingRoutes
from inkdigit.review.routes.replies import Plain
from inkdigit.review.routes.scans import ScansRoutes
from inkdigit.review.routes.templates import TemplateRoutes
from inkdigit.review.routes.trying import TryingRoutes
from inkdigit.review.tuning import can_tune
from inkdigit.review.uploads import SCAN_SUFFIXES
from inkdigit.review.workspace import Workspace

MAX_UPLOAD_BYTES = 256_000_000


class Server:
    """The page, listening at `url` from the moment that it is made. Port 0 takes a free one."""

    def __init__(self, workspace: Workspace, port: int = 0) -> None:
        # Other users of this machine can reach the port, but cannot guess the address.
        key = secrets.token_urlsafe(16)
        app = create_app(workspace, key)
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise InkdigitError(f"port {port} is taken or not allowed; leave out --port to use a free one") from error
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.url = f"{origin}/{key}/"
        # A browser's command line is visible to other users, so it gets an address that works only once.
        self.single_use_url = origin + guards.add_ticket(app, self.url)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        # A thread for each connection that a browser opens, so that a correction never waits behind pictures.
        self._server = create_server(app, sockets=[listener], threads=6, max_request_body_size=MAX_UPLOAD_BYTES)

    def run(self) -> None:
        """Answer requests until Ctrl-C."""
        self._server.run()


def create_app(workspace: Workspace, key: str) -> Flask:
    """Return the application, with everything under `/KEY/`."""

    def index() -> str:
        return render_template(
            "index.html",
            first_view=workspace.first_view,
            max_upload_bytes=MAX_UPLOAD_BYTES,
            suffixes=" ".join(SCAN_SUFFIXES),
            can_tune=can_tune(),
        )

    page = Blueprint("page", __name__, url_prefix=f"/{key}", static_folder="static")
    page.add_url_rule("/", "index", index)
    for routes in (CheckingRoutes, ScansRoutes, TemplateRoutes, TryingRoutes):
        page.register_blueprint(routes(workspace).blueprint())

    app = Flask(__name__, static_folder=None)
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.before_request(guards.refuse_strangers)
    app.after_request(guards.add_headers)
    app.after_request(_name_scripts)
    for kind in (HTTPException, InkdigitError, OSError):
        app.register_error_handler(kind, _one_line)
    app.register_blueprint(page)
    return app


def _name_scripts(response: Response) -> Response:
    # Windows' registry may call .js files plain text, which browsers refuse to run as modules.
    if response.headers.get("Content-Disposition", "").endswith(".js"):
        response.mimetype = "text/javascript"
    return response


def _one_line(error: Exception) -> tuple[Plain, int]:
    if not isinstance(error, HTTPException):
        return {"error": str(error)}, 422
    is_unknown = error.description == NotFound.description
    message = "there is nothing here; open the address that `inkdigit review` printed" if is_unknown else None
    return {"error": message or error.description}, error.code or 500
