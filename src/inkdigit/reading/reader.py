"""The reader: pictures in, calibrated results out."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, get_args

from PIL import Image

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.images import Grey, Source
from inkdigit.core.model_file import Model
from inkdigit.reading.batches import Sources, read_sources
from inkdigit.reading.detection.detector import Detector
from inkdigit.reading.pipeline import Pipeline
from inkdigit.reading.recognition.digitwise import DigitwiseReader
from inkdigit.reading.recognition.evidence import Evidence
from inkdigit.reading.recognition.recogniser import Recogniser
from inkdigit.reading.results import Result, Writing
from inkdigit.reading.rules import Rules

Layout = Literal["auto", "page", "field"]
WEIGHTS = Path(__file__).parent.parent / "weights"


@cache
def shipped(name: Literal["recogniser", "detector"]) -> Model:
    """Return one of the package's own models. Each call of it takes one core; batches bring the others in."""
    return Model(WEIGHTS / f"{name}.onnx", threads=1)


class Reader:
    """Reads handwritten numbers. One reader serves any number of pictures and threads.

    `model` is a file from `inkdigit train` or `inkdigit tune`. With `layout="field"` each picture is one cropped field
    and gives one result. A result is `ok` if its chance of error is at most `max_error` and it keeps `rules`.
    With `only="handwritten"` or `"printed"`, numbers of the other kind are left out.

        reader = Reader(max_error=0.001)
        for result in reader.read_many(["scans", "more.pdf"]):
            print(result.file, result.text, result.status)
    """

    def __init__(
        self,
        model: Path | str | None = None,
        *,
        layout: Layout = "auto",
        max_error: float = 0.01,
        rules: Rules | None = None,
        only: Writing | None = None,
    ) -> None:
        if layout not in get_args(Layout):
            raise UsageError(f"the layout is auto, page or field, not {layout!r}")
        if not 0 <= max_error <= 1:
            raise UsageError(f"the largest error is a chance from 0 to 1, such as 0.01, not {max_error}")
        if only not in (None, *get_args(Writing)):
            raise UsageError(f"only is handwritten or printed, not {only!r}")
        self.layout, self.max_error, self.rules, self.only = layout, max_error, rules, only
        opened = shipped("recogniser") if model is None else Model(model, threads=1)
        if opened.info.kind == "detector":
            raise InkdigitError(f"{opened.name} only finds writing; give a model from `inkdigit train` or `tune`")
        is_classifier = opened.info.kind == "classifier"
        recogniser = Recogniser(shipped("recogniser") if is_classifier else opened)
        classifier = DigitwiseReader(opened, recogniser) if is_classifier else None
        self.pipeline = Pipeline(Detector(partial(shipped, "detector")), recogniser, classifier, rules, max_error)
        self._model = model and Path(model).absolute()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the settings, and opens the model again."""
        return partial(Reader, layout=self.layout, max_error=self.max_error, rules=self.rules, only=self.only), (
            self._model,
        )

    def read(self, source: Source) -> list[Result]:
        """Return the results of a picture, PDF or folder, in reading order. A bad file gives a `failed` result."""
        return list(self.read_many([source]))

    def read_many(self, sources: Sources) -> Iterator[Result]:
        """Yield the results of many sources in their order, using every core."""
        return read_sources(sources, self.read_page)

    def read_page(self, grey: Grey) -> list[Result]:
        """Return the results of one decoded page: at least one, which is `blank` or `word` if there is no number."""
        if self.layout == "field":
            results = [self.pipeline.read_field(grey)]
        else:
            results = self.pipeline.read(grey, may_be_a_field=self.layout == "auto")
        kept = [result for result in results if not self.only or result.writing in ("", self.only)]
        return kept or [Result(status="blank", confidence=min(result.confidence for result in results))]

    def examine(self, grey: Grey) -> Evidence:
        """Return the evidence for one upright, cropped field."""
        return self.pipeline.examine(grey)

    def stages(self, grey: Grey) -> dict[str, Image.Image]:
        """Return a picture of what each stage saw of one decoded page, by the stage's name and in order."""
        from inkdigit.reading.stages import pictures_of_stages

        return pictures_of_stages(self.pipeline, grey)


def read(
    source: Source,
    model: Path | str | None = None,
    *,
    layout: Layout = "auto",
    max_error: float = 0.01,
    rules: Rules | None = None,
    only: Writing | None = None,
) -> list[Result]:
    """Return the numbers in a picture, PDF or folder. The settings are those of `Reader`.

    for result in read("examples/photo.jpg"):
        print(result.text, result.status)
    """
    return Reader(model, layout=layout, max_error=max_error, rules=rules, only=only).read(source)
