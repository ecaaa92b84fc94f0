"""One self-contained HTML page about one model or several."""

import base64
import io
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

from inkdigit import __version__
from inkdigit.core.files import write_atomically
from inkdigit.evaluation import figures, wording
from inkdigit.evaluation.anatomy import dissect
from inkdigit.evaluation.evaluate import Comparison, Evaluation

MAX_GALLERY = 200
MAX_MATRIX_CLASSES = 50


class Mistake(NamedTuple):
    """An image that a model got wrong, and the other models that did too."""

    image: int
    picture: str
    truth: str
    predicted: str
    confidence: float
    shared_with: list[str]


def write_report(comparison: Comparison, path: Path | str) -> None:
    """Write the page. It has no scripts and loads nothing, so it can be mailed or archived."""
    pages = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    pages.filters |= {"percent": wording.percent, "duration": wording.duration, "size": wording.size}
    models = [_section(evaluation, comparison) for evaluation in comparison.evaluations]
    intervals = [evaluation.scores.interval for evaluation in comparison.evaluations]
    page = pages.get_template("report.html").render(
        comparison=comparison,
        models=models,
        low=min(interval.low for interval in intervals),
        high=max(interval.high for interval in intervals),
        missed_by_all=int(np.all([~each.scores.right for each in comparison.evaluations], axis=0).sum()),
        wording=wording,
        version=__version__,
    )
    write_atomically(Path(path), page)


def _section(evaluation: Evaluation, comparison: Comparison) -> dict[str, Any]:
    scores, source = evaluation.scores, evaluation.source
    anatomy = dissect(source if isinstance(source, bytes) else Path(source).read_bytes())
    panels = figures.curve_panels(evaluation.info.origin.get("curves", {}))
    return {
        "name": evaluation.name,
        "origin": evaluation.info.origin,
        "scores": scores,
        "seconds_per_image": evaluation.seconds_per_image,
        "anatomy": anatomy,
        "shades": _shades(scores.confusion) if len(scores.labels) <= MAX_MATRIX_CLASSES else None,
        "curves": [_figure_uri(figures.line_figure([panel])) for panel in panels],
        "roc": _figure_uri(figures.roc_figure(scores)),
        "calibration": _figure_uri(figures.calibration_figure(scores)),
        "filters": [_picture_uri(picture) for picture in figures.filter_pictures(anatomy.filters)],
        "mistakes": _mistakes(evaluation, comparison),
    }


def _shades(confusion: NDArray[np.int64]) -> list[list[float]]:
    """Return how strongly to colour each cell. The scale follows the errors, which the diagonal would drown."""
    worst = max(1, int((confusion - np.diag(confusion.diagonal())).max()))
    return [[round(0.6 * math.sqrt(min(1, count / worst)), 2) for count in row] for row in confusion.tolist()]


def _mistakes(evaluation: Evaluation, comparison: Comparison) -> list[Mistake]:
    scores = evaluation.scores
    wrong = np.flatnonzero(~scores.right)
    others = [other for other in comparison.evaluations if other is not evaluation]
    return [
        Mistake(
            int(image),
            _picture_uri(255 - comparison.test.images[image]),
            scores.labels[scores.truth[image]],
            scores.labels[scores.predicted[image]],
            float(scores.confidence[image]),
            [other.name for other in others if not other.scores.right[image]],
        )
        for image in wrong[np.argsort(-scores.confidence[wrong], kind="stable")][:MAX_GALLERY]
    ]


def _picture_uri(pixels: NDArray[np.uint8]) -> str:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "png")
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _figure_uri(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(figures.render(figure, 'svg')).decode()}"
