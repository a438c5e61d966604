"""Figures and choices as words and tables, for the terminal and for a report alike."""

from typing import Any, NamedTuple

import numpy as np

from ..data.labelled import some
from ..model.locating import locators
from ..model.model import Model
from ..model.outliers import FEWEST_IMAGES
from ..model.threshold import GUESSING, HeldOut, Tradeoff
from .scores import Evaluation, score_model, wilson

_MOST_ROWS = 10
_WITHOUT_GROUPS = (
    "The fit had no groups, so this error can be far too low if several photos show one object."
)


class Table(NamedTuple):
    """A table, with a sentence that goes before it unless it is empty."""

    title: str
    header: list[Any]
    rows: list[list[Any]]


Part = str | Table  # a line of text, or a table


def describe_members(model: Model) -> list[str]:
    """How the model reads an image, with a line for each view and each guard."""
    lines = []
    for kind, is_guard in (("View", False), ("Guard", True)):
        members = [each for each in model.members if bool(each.alarm) == is_guard]
        for number, each in enumerate(members, 1):
            name = f"{kind} {number}" if len(members) > 1 else kind
            lines.append(f"{name}: {each.view.describe(model.preprocessing, each.networks[0])}")
    names, aims = model.classes.tolist(), []
    has_views = not all(each.alarm for each in model.members)
    if has_views and (background := locators(model)[0].background) is not None:
        aims.append(some(np.delete(model.classes, background).tolist()))
        if len(names) > 2:
            aims[-1] += f", without which an image is {names[background]!r}"
    if guard := next((each for each in model.members if each.alarm), None):
        aims.append(f"anything unlike {names[guard.background or 0]!r}")
    if aims:
        lines.append(f"Looks for: {', and '.join(aims)}")
    if used := dict.fromkeys(name for each in model.members for name in each.augmentations):
        lines.append(f"Augmentations: {', '.join(used)}")
    return [*lines, f"Networks: {len(model.networks)}"]


def describe_choice(model: Model) -> str:
    """`describe_members` in one line."""
    return "; ".join(describe_members(model))


def describe_doubt(model: Model) -> list[Part]:
    """What has to be said before any figure, if anything."""
    if model.knows_no_defect:
        return ["This model has seen no defect, so its held-out figures count false alarms only."]
    return [f"{GUESSING}."] * model.merely_guesses


def describe_model(model: Model) -> list[Part]:
    """What a model was trained on, what was chosen, and how well it did."""
    channels, names = model.preprocessing.channels, model.classes.tolist()
    parts = [*describe_doubt(model), f"Classes: {some(names, _MOST_ROWS)}"]
    if (counts := model.class_counts) is not None:
        sizes = f"{counts.sum():,} images ({some(counts.tolist(), _MOST_ROWS)})"
        parts.append(f"Trained on: {sizes}{describe_cap(model)}")
    parts += describe_unchecked(model)
    sides = next((each.scaled.shorter_sides for each in model.members if each.scaled), None)
    span = " to ".join(map(str, dict.fromkeys(sides or ())))
    sizes = f", with a shorter side of {span} pixels" if sides else ""
    parts.append(f"Images: {describe_channels(channels)}{sizes}")
    parts += describe_members(model)
    parts.append(f"Trained weights: {sum(net.weight_count for net in model.networks):,}")
    if threshold := model.threshold:
        parts.append(
            f"Threshold: an image is {names[threshold.normal]!r} unless the probability of "
            f"anything else reaches {threshold.probability:.7g}"
        )
    if evaluation := held_out_evaluation(model):
        parts += ["", *describe_evaluation(model, evaluation, "held-out")]
        parts += describe_tradeoffs(model, model.held_out)
    else:
        parts.append("The file holds no held-out predictions; `poolcnn evaluate` measures it.")
    return parts + _candidates(model)


def describe_cap(model: Model) -> str:
    """What has to follow the number of training images, if the windows have not seen them all."""
    if not model.needs_detail:
        return ""
    from ..fitting.windows import MOST_STORED  # it imports all of training

    is_capped = len(model.fingerprints) > MOST_STORED
    return f", of which its windows saw at most {MOST_STORED:,}" * is_capped


def describe_unchecked(model: Model) -> list[str]:
    """A sentence, if the model would give a black frame its label without a flag."""
    sentence = (
        "This model does not flag images that are unlike its training images, such as a black "
        f"frame; that takes a fit on at least {FEWEST_IMAGES} different images."
    )
    return [] if model.outlier_check else [sentence]


def _unlike(evaluation: Evaluation) -> str:
    """The sentence about the scored images that are flagged."""
    return (
        f"{evaluation.unlike_count:,} of {evaluation.count:,} images are unlike the training "
        "images; the figures count their labels, which are only guesses."
    )


def describe_channels(channels: int) -> str:
    """A word for images with this many channels."""
    return {1: "grey", 3: "colour"}.get(channels, f"{channels} channels")


def held_out_evaluation(model: Model) -> Evaluation | None:
    """The figures of the predictions that the fit made for held-out images."""
    if not (held := model.held_out):
        return None
    labels = model.classes[held.labels]
    return score_model(model, held.probabilities, labels, held.specimens)


def describe_evaluation(model: Model, evaluation: Evaluation, kind: str) -> list[Part]:
    """The figures of an evaluation. `kind` says what images they were measured on."""
    low, high = evaluation.interval
    return [
        f"Error rate: {evaluation.error:.2%} on {evaluation.count:,} {kind} images "
        f"(95% interval {low:.2%} to {high:.2%})",
        *[_WITHOUT_GROUPS] * (kind == "held-out" and model.had_no_groups),
        *([_unlike(evaluation)] if evaluation.unlike_count else []),
        f"Specimens: {evaluation.specimen_count:,}",
        f"Balanced error: {evaluation.balanced_error:.2%}",
        f"Majority-class error: {evaluation.majority_error:.2%}",
        *([] if evaluation.auc is None else [f"AUC: {evaluation.auc:.3f}"]),
        f"Brier score: {evaluation.brier_score:.4f}{_assumption(evaluation)}",
        f"Calibration error: {evaluation.calibration_error:.4f}{_assumption(evaluation)}",
        (_confusion if len(evaluation.classes) <= _MOST_ROWS else _lowest_recalls)(evaluation),
    ]


def describe_tradeoffs(model: Model, held: HeldOut | None, kind: str = "held-out") -> list[Part]:
    """Defects caught against false alarms on these images, if the model has a normal class."""
    if (normal := model.normal) is None or not held:
        return []
    # Without a threshold, the likeliest of several classes wins, which no threshold equals.
    usual = 0.5 if len(model.classes) == 2 else None
    present = model.threshold.probability if model.threshold else usual

    def row(trade: Tradeoff) -> list[str]:
        return [
            f"{trade.threshold:.7g}{' (in use)' if trade.threshold == present else ''}",
            *_share(trade.caught, held.specimens[held.labels != normal]),
            *_share(trade.false_alarms, held.specimens[held.labels == normal]),
        ]

    others = some(np.delete(model.classes, normal).tolist())
    title = (
        f"Defects caught ({others}) and false alarms ({model.classes.tolist()[normal]}), "
        f"on {len(held.labels):,} {kind} images of {len(np.unique(held.specimens)):,} specimens:"
    )
    rows = [row(trade) for trade in held.tradeoffs(normal, present or 0.5)]
    return [
        Table(title, ["threshold", "caught", "95% interval", "false alarms", "95% interval"], rows)
    ]


def _share(count: int, specimens: np.ndarray) -> list[str]:
    """A count among the images that show these specimens, and its interval."""
    if not len(specimens):
        return ["-", "-"]
    share = count / len(specimens)
    return [f"{count:,} of {len(specimens):,} ({share:.1%})", _span(wilson(share, specimens))]


def _span(interval: tuple[float, float]) -> str:
    return "{:.1%} to {:.1%}".format(*interval)


def _candidates(model: Model) -> list[Part]:
    def cell(name: str, value: Any) -> Any:
        if name == "background" and isinstance(value, int) and 0 <= value < len(model.classes):
            return model.classes.tolist()[value]
        if isinstance(value, tuple):
            return " ".join(map(str, value)) or "-"
        return "-" if value is None else f"{value:.3g}" if isinstance(value, float) else value

    names = list(dict.fromkeys(name for row in model.candidates for name in row))
    names.sort(key=lambda name: name != "view")  # only the first column is aligned left
    rows = [[cell(name, row.get(name)) for name in names] for row in model.candidates]
    return [Table("Candidates that were tried:", names, rows)] if rows else []


def _assumption(evaluation: Evaluation) -> str:
    if evaluation.class_frequencies is None:
        return ""
    if np.ptp(evaluation.class_frequencies):
        return " (at the class frequencies of training)"
    return " (if all classes are equally common)"


def _confusion(evaluation: Evaluation) -> Table:
    names, known = evaluation.classes, evaluation.confusion.shape[1]
    recalls = _recalls(evaluation)
    rows = [
        [name, *counts, *recalls.get(name, ["-", "-"])]
        for name, counts in zip(names, evaluation.confusion.tolist(), strict=True)
    ]
    return Table("", ["true \\ predicted", *names[:known], "recall", "95% interval"], rows)


def _lowest_recalls(evaluation: Evaluation) -> Table:
    names, recall, recalls = evaluation.classes, evaluation.recall, _recalls(evaluation)
    rows = []
    for name in sorted(recall, key=recall.__getitem__)[:_MOST_ROWS]:
        counts = evaluation.confusion[place := names.index(name)]
        mistakes = np.where(np.arange(len(counts)) == place, 0, counts)
        usual_mistake = names[mistakes.argmax()] if mistakes.any() else "-"
        rows.append([name, counts.sum(), *recalls[name], usual_mistake])
    title = f"The {len(rows)} lowest of {len(recall):,} recalls:"
    return Table(title, ["class", "images", "recall", "95% interval", "most often taken for"], rows)


def _recalls(evaluation: Evaluation) -> dict[object, list[str]]:
    return {
        name: [f"{share:.1%}", _span(evaluation.recall_intervals[name])]
        for name, share in evaluation.recall.items()
    }
