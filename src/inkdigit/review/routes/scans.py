"""The requests that start a job, give it scans, and tune the reader on its corrections."""

from flask import Blueprint, abort, request

from inkdigit.review.pile import Pile, earlier_piles
from inkdigit.review.routes.replies import Plain, sent
from inkdigit.review.workspace import Workspace


class ScansRoutes:
    """The page chooses among the jobs and templates that it was told of, and cannot name any other path."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def blueprint(self) -> Blueprint:
        """Return the routes."""
        routes = Blueprint("scans", __name__)
        routes.get("/status")(self.status)
        routes.get("/piles")(self.piles)
        routes.post("/piles")(self.open_pile)
        routes.put("/pile/scans")(self.add_scan)
        routes.post("/pile/read")(self.read)
        routes.post("/tuning")(self.tune)
        routes.delete("/tuning", endpoint="stop_tuning")(self.stop_tuning)
        return routes

    def status(self) -> Plain:
        """Return how far reading and tuning have come."""
        pile, tuning = self._workspace.pile, self._workspace.tuning
        has_results = pile.results_path.exists() if pile else self._workspace.job is not None
        return {"pile": pile and pile.status(), "tuning": tuning and tuning.status(), "has_results": has_results}

    def piles(self) -> Plain:
        """Return the jobs that can be taken up again, and the templates that a job can be read with."""
        open_folder = self._workspace.pile and self._workspace.pile.source
        return {
            "folder": str(self._workspace.home),
            "piles": [folder.name for folder in earlier_piles(self._workspace.home) if folder != open_folder],
            "templates": list(map(str, self._workspace.saved_templates())),
        }

    def open_pile(self) -> Plain:
        """Take up an earlier job by its name or, without one, start an empty job."""
        earlier = {folder.name: folder for folder in earlier_piles(self._workspace.home)}
        name = sent("name", str, "")
        if name and name not in earlier:
            abort(404, "there is no such job")
        self._workspace.open_pile(earlier.get(name))
        return self.status()

    def add_scan(self) -> Plain:
        """Keep an uploaded scan in the job's folder."""
        return {"is_new": self._pile().add(request.args["name"], request.stream)}

    def read(self) -> Plain:
        """Read what has not been read. The request may choose another template, none, or the tuned model."""
        pile, tuning = self._pile(), self._workspace.tuning
        match sent("template", str, "same"):
            case "same":
                pass
            case "learn":
                pile.forget_template()
            case "none":
                pile.choose_template(None)
            case name:
                pile.choose_template(self._workspace.saved_template(name))
        if sent("tuned", bool, False):
            self._workspace.use_model(tuning.model if tuning and tuning.outcome else abort(409, "nothing was tuned"))
        pile.read()
        return self.status()

    def tune(self) -> Plain:
        """Start to tune the reader on the rows that have been checked."""
        self._workspace.start_tuning()
        return self.status()

    def stop_tuning(self) -> Plain:
        """Give up tuning."""
        if self._workspace.tuning:
            self._workspace.tuning.stop()
        return self.status()

    def _pile(self) -> Pile:
        return self._workspace.pile or abort(409, "no job of scans is open")
