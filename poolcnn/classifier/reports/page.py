"""A fit's report as one HTML page that needs no other file, no script and no network."""

import base64
import html
import io
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from PIL import Image
from sklearn.metrics import roc_curve

from ...atomic import PathLike, write_atomically
from ...text import printable
from ..model.answers import answers
from ..model.model import Model
from ..model.threshold import HeldOut, suspicion
from .matching import labels_for, match_labels
from .overlays import Overlay, encoded
from .scores import Evaluation, Scored
from .summary import Part, describe_doubt, describe_evaluation, describe_members, describe_tradeoffs

if TYPE_CHECKING:  # it imports all of fitting
    from .trial import Trial

MOST_PICTURES = 36  # in each section
# A label is in doubt if a network that never saw the image gives it less than this probability.
DOUBTFUL = 0.1
_PICTURE_SIDE, _CLOSE_UP_SIDE = 480, 192
_HOW_TO_READ = (
    " The most confident mistakes come first. Each box is the window with the most evidence, as "
    "the final model sees it."
)

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>poolcnn report</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2128; background: white;
       max-width: 72rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #d0d7de; }
p { margin: 0.3rem 0; }
.table { overflow-x: auto; margin: 1rem 0; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal; }
th, td { padding: 0.2rem 0.8rem; text-align: right; border-bottom: 1px solid #d0d7de; }
th:first-child, td:first-child { text-align: left; padding-left: 0; }
@media (max-width: 40rem) { th, td { padding: 0.2rem 0.3rem; font-size: 0.85rem; } }
img { max-width: 100%; }
.cards { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(20rem, 100%), 1fr));
         gap: 1rem; margin-top: 1rem; }
figure { margin: 0; padding: 0.6rem; border: 1px solid #d0d7de; border-radius: 6px; }
figure div { display: flex; gap: 0.5rem; height: 15rem; align-items: center;
             justify-content: center; }
figure img { min-width: 0; max-height: 100%; object-fit: contain; }
figure img + img { flex: none; max-width: 8rem; }
figcaption { margin-top: 0.5rem; font-size: 0.9rem; }
small { display: block; color: #57606a; }
</style>
"""


def write_report(trial: "Trial", path: PathLike) -> None:
    """Write a page with a trial's figures, and its mistakes and doubtful labels as pictures."""
    write_page(path, trial.classifier.model_, *trial[1:])


def write_page(
    path: PathLike,
    model: Model,
    evaluation: Evaluation | None,
    part: str,
    scored: Scored | None,
    held_out: Scored | None = None,
) -> None:
    """`write_report` for a plain model. The other arguments are those of a `Trial`."""
    body = [
        "<h1>poolcnn report</h1>",
        *map(_part, describe_doubt(model)),
        *_results(model, evaluation, part, scored, held_out),
        "<h2>The model</h2>",
        *map(_part, describe_members(model)),
    ]
    write_atomically(path, "\n".join([_HEAD, *body, "</html>\n"]).encode())


def _results(
    model: Model,
    evaluation: Evaluation | None,
    part: str,
    scored: Scored | None,
    held_out: Scored | None,
) -> Iterator[str]:
    if not (evaluation and scored):
        yield _element("p", "No image could be held out, so there is nothing to report.")
        return
    yield "<h2>Errors</h2>"
    yield from map(_part, describe_evaluation(model, evaluation, part))
    # A threshold is chosen on held-out images, so a fit's report shows those.
    kind = "labelled" if part == "labelled" else "held-out"
    held = evaluation.predictions if kind == "labelled" else model.held_out
    if held and (tradeoffs := describe_tradeoffs(model, held, kind)):
        yield "<h2>Defects caught against false alarms</h2>"
        yield from map(_part, tradeoffs)
        if 0 < (held.labels == model.normal).sum() < len(held.labels):
            yield _curve(model, held, model.normal or 0)

    own, is_wrong = _judged(model, scored)
    yield "<h2>Mistakes</h2>"
    yield _element(
        "p",
        f"{_count(is_wrong)} of the {len(own):,} {part} images got a wrong label."
        + _HOW_TO_READ * bool(is_wrong.any()),
    )
    yield from _cards(model, scored, own, is_wrong)
    if held_out:
        own, _ = _judged(model, held_out)
        in_doubt = own < DOUBTFUL
        yield "<h2>Likely wrong labels</h2>"
        yield _element(
            "p",
            "A label is in doubt if networks that never saw the image give it a probability below "
            f"{DOUBTFUL}. {_count(in_doubt)} of the {len(own):,} held-out training images had such "
            f"a label.{' Check these first.' * bool(in_doubt.any())}",
        )
        yield from _cards(model, held_out, own, in_doubt)


def _count(chosen: np.ndarray) -> str:
    return f"{chosen.sum():,}" if chosen.any() else "None"


def _judged(model: Model, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
    """For each image, the probability of its own label, and whether it got another."""
    names, truth = match_labels(
        model.classes, labels_for(model, scored.part.labels[scored.indices])
    )
    shares = np.pad(scored.probabilities, [(0, 0), (0, len(names) - len(model.classes))])
    return shares[np.arange(len(truth)), truth], model.labels(scored.probabilities) != truth


def _cards(model: Model, scored: Scored, own: np.ndarray, chosen: np.ndarray) -> Iterator[str]:
    order = np.flatnonzero(chosen)[np.argsort(own[chosen], kind="stable")][:MOST_PICTURES]
    if not len(order):
        return
    part, shares = scored.part[scored.indices[order]], scored.probabilities[order]
    predicted = model.labels(shares)
    yield '<div class="cards">'
    for index, (answer, source, _) in enumerate(answers(model, part.images, windows=True)):
        overlay, label = Overlay(model.preprocessing, source, [answer]), predicted[index]
        name = f"image {scored.indices[order[index]]}" if isinstance(source, np.ndarray) else source
        verdict = (
            f"Labelled {part.labels[index]}; predicted {model.classes[label]} "
            f"({shares[index, label]:.2f}){', unlike the training images' * answer.unlike}"
        )
        yield "<figure><div>"
        yield _picture(overlay.whole(_PICTURE_SIDE), "The image with its winning window")
        if close_up := overlay.close_up(_CLOSE_UP_SIDE):
            yield _picture(close_up, "A close-up of the window")
        yield f"</div><figcaption>{_text(verdict)}{_element('small', name)}</figcaption></figure>"
    yield "</div>"
    if left := chosen.sum() - len(order):
        yield _element("p", f"Another {left:,} are not shown.")


def _curve(model: Model, held: HeldOut, normal: int) -> str:
    alarms, caught, _ = roc_curve(held.labels != normal, suspicion(held.probabilities, normal))
    now = held.tradeoff(normal, model.threshold.probability if model.threshold else 0.5)
    figure = Figure(figsize=(5.5, 3.6), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "False alarms", "ylabel": "Defects caught"})
    axes.plot(alarms, caught)
    point = now.false_alarms / now.normals, now.caught / now.defects
    axes.plot(*point, "o", label=f"threshold {now.threshold:g}")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(content := io.BytesIO(), format="svg")
    return _image(content.getvalue(), "svg+xml", "Defects caught against false alarms")


def _part(part: Part) -> str:
    if isinstance(part, str):
        return _element("p", part)
    lines = [[_element("th", name) for name in part.header]]
    lines += [[_element("td", cell) for cell in row] for row in part.rows]
    rows = "".join(f"<tr>{''.join(cells)}</tr>" for cells in lines)
    return f'{_element("p", part.title)}<div class="table"><table>{rows}</table></div>'


def _picture(picture: Image.Image, description: str) -> str:
    return _image(encoded(picture, "JPEG"), "jpeg", description)


def _image(content: bytes, kind: str, description: str) -> str:
    data = base64.b64encode(content).decode()
    return f'<img alt="{description}" src="data:image/{kind};base64,{data}">'


def _element(tag: str, text: object) -> str:
    return f"<{tag}>{_text(text)}</{tag}>"


def _text(text: object) -> str:
    return html.escape(printable(text))
