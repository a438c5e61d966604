"""`poolcnn fit`."""

from pathlib import Path

import numpy as np

from ..cache import enable_compilation_cache
from ..checks import Shape
from ..classifier.estimator import PoolCNNClassifier
from ..classifier.task import HELD_OUT
from ..data.labelled import Data, Labelled, some
from ..data.sources import read_data
from ..data.splits import holdout_split, specimen_ids
from ..datasets import shapes
from ..files.models import save
from ..inputs.preprocessing import Loaded, Preprocessing
from ..judging.evaluation import evaluate, match_labels
from .report import print_report
from .terminal import note, progress_bar

_SHAPES_TRAIN, _SHAPES_TEST = 200, 10_000


def run_fit(
    source: Path | None,
    output: Path | None,
    samples: int | None,
    image_size: int | Shape | None,
    steps: int | None,
    networks: int,
    seed: int,
) -> None:
    """Fit, report the error on images that were not trained on, and save."""
    enable_compilation_cache()
    data = _read(source, samples, seed) if source else _shapes(samples, seed)
    note(*data.notes)
    train, test = data.train, data.test
    classes = np.unique(train.labels)
    if len(classes) < 2:
        raise ValueError(
            f"{source or 'shapes'}: all {len(train)} training images have the label "
            f"{classes[0].item()!r}, and a classifier needs at least two classes."
        )
    if test:
        match_labels(classes, test.labels)  # fails now, not after training

    with progress_bar("Reading"):
        images, ids = _load(train, test, image_size)
    height, width = images.preprocessing.image_shape
    note(
        f"{len(train):,} images of {len(classes)} classes; working size {height}x{width} "
        f"(height x width), {'grey' if images.preprocessing.channels == 1 else 'colour'}."
    )
    note(*_label_doubts(train, images.pixels[: len(train)]))
    if not output:
        note("The model will not be saved; add -o MODEL to keep it.")

    def fitted(indices: np.ndarray) -> PoolCNNClassifier:
        classifier = PoolCNNClassifier(
            image_size=image_size, steps=steps, n_networks=networks, random_state=seed
        )
        with progress_bar(f"Training on {len(indices):,} images") as progress:
            return classifier.fit(
                images[indices], train.labels[indices], groups=ids[indices], progress=progress
            )

    everything, classifier = np.arange(len(train)), None
    if test and len(unseen := _unseen(ids[: len(train)], ids[len(train) :])):
        classifier, places = fitted(everything), len(train) + unseen
        print_report(evaluate(classifier, images[places], test.labels[unseen], ids[places]), "test")
    else:
        learn, held = holdout_split(train.labels, ids[everything], HELD_OUT, seed)
        if len(held):
            evaluation = evaluate(fitted(learn), images[held], train.labels[held], ids[held])
            print_report(evaluation, "held-out")
        else:
            note("No error can be reported: each class needs a second specimen to hold one out.")
    if output:
        save(classifier or fitted(everything), output)
        note(f"Saved {output}, trained on all {len(train):,} images.")


def _shapes(samples: int | None, seed: int) -> Data:
    train, test = shapes(samples or _SHAPES_TRAIN, seed), shapes(_SHAPES_TEST, seed + 1)
    return Data(Labelled(*train), Labelled(*test))


def _read(source: Path, samples: int | None, seed: int) -> Data:
    data = read_data(source)
    if samples is None:
        return data
    if samples > len(data.train):
        raise ValueError(f"--samples {samples}: {source} has {len(data.train)} training images.")
    drawn = np.random.default_rng(seed).choice(len(data.train), samples, replace=False)
    return Data(data.train[np.sort(drawn)], data.test, data.notes)


def _load(
    train: Labelled, test: Labelled | None, image_size: int | Shape | None
) -> tuple[Loaded, np.ndarray]:
    """The training images followed by the test images, and the specimen of each."""
    preprocessing, pixels = Preprocessing.fit(train.images, image_size)
    groups = _groups(train)
    if test:
        pixels = np.concatenate([pixels, *preprocessing.chunks(test.images, 1024)])
        groups += _groups(test)
    return Loaded(preprocessing, pixels), specimen_ids(pixels, np.array(groups, object))


def _label_doubts(train: Labelled, pixels: np.ndarray) -> list[str]:
    """Notes on what are usually slips in the labels."""
    notes, copies = [], specimen_ids(pixels)
    classes, counts = np.unique(train.labels, return_counts=True)
    if lonely := classes[counts == 1].tolist():
        notes.append(f"These classes have only one image: {some(lonely)}")
    first = np.unique(copies, return_index=True)[1][copies]
    if len(clashes := np.flatnonzero(train.labels != train.labels[first])):
        names = train.images[clashes] if train.images.ndim == 1 else clashes
        notes.append(f"These images equal one with another label: {some(names.tolist())}")
    return notes


def _groups(part: Labelled) -> list[object]:
    return [object() for _ in part.labels] if part.groups is None else part.groups.tolist()


def _unseen(train_ids: np.ndarray, test_ids: np.ndarray) -> np.ndarray:
    seen = np.isin(test_ids, train_ids)
    if seen.any():
        note(
            f"Left out {seen.sum():,} of {len(seen):,} test images: they are copies of training "
            "images, or share a group with them."
        )
    return np.flatnonzero(~seen)
