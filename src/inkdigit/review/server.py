"""Puts the page together and serves it on the loopback interface."""

import logging
import secrets
import socket
from pathlib import Path
from typing import TYPE_CHECKING

from flask import Blueprint, Flask, Response, render_template
from waitress import create_server
from werkzeug.exceptions import HTTPException, NotFound

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.review import guards
from inkdigit.review.job import Job
from inkdigit.review.job_routes import JobRoutes
from inkdigit.review.reader_routes import ReaderRoutes
from inkdigit.review.replies import Plain

if TYPE_CHECKING:
    from inkdigit.reading.reader import Reader
    from inkdigit.review.drafts import TemplateFolder

MAX_UPLOAD_BYTES = 256_000_000


class Server:
    """The page, listening at `url` from the moment that it is made. Port 0 takes a free one."""

    def __init__(self, job: Job | None, *, template: Path | None = None, model: Path | None = None, port: int = 0):
        # Other users of this machine can reach the port, but cannot guess the address.
        key = secrets.token_urlsafe(16)
        app = create_app(job, key, template=template, model=model)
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


def create_app(job: Job | None, key: str, *, template: Path | None = None, model: Path | None = None) -> Flask:
    """Return the application, with everything under `/KEY/`. `template` is the file to edit, or to make."""
    if template and template.suffix != ".toml":
        raise UsageError(f"the name of a template ends in .toml, unlike {template}")

    def make_reader() -> "Reader":
        from inkdigit.reading.reader import Reader

        return Reader(model=model)

    def make_templates() -> "TemplateFolder":
        from inkdigit.review.drafts import TemplateFolder

        default = job.path.with_name("form.toml") if job else Path("form.toml")
        return TemplateFolder(template or default, is_opened=bool(template and template.exists()))

    # A file that the user has named is checked now, while they are looking at the terminal.
    if model:
        make_reader()
    if template:
        make_templates()

    page = Blueprint("page", __name__, url_prefix=f"/{key}", static_folder="static")
    first_view = "template" if template else "check" if job else "try"
    settings = {"has_job": job is not None, "first_view": first_view, "max_upload_bytes": MAX_UPLOAD_BYTES}
    page.add_url_rule("/", "index", lambda: render_template("index.html", **settings))
    page.register_blueprint(ReaderRoutes(make_reader, make_templates).blueprint())
    if job:
        page.register_blueprint(JobRoutes(job).blueprint())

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
