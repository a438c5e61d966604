"""What do the rewrites of Lemma 5 cost on a trained classifier, and do its labels survive?"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, get_args

import numpy as np

import poolcnn
from benchmarks.tables import MISSING, Table, hardware
from poolcnn import PoolCNNClassifier
from poolcnn.classifier.model.link import predicted
from theory.constructions.rewrites import Construction, Target, rewrite

WARM_UP_IMAGES = 65  # a tile and a remainder
HEADER = (
    "Network",
    "Convolutions",
    "Stored weights",
    "Rewrite (s)",
    "First call (s)",
    "Prediction (s)",
    "Largest difference",
    "Same label",
)


def main(argv: Sequence[str] | None = None) -> None:
    """Print the table, and end with a non-zero status if a label changed."""
    parser = argparse.ArgumentParser("python -m benchmarks.rewrites", description=__doc__)
    parser.add_argument("model", type=Path, help="a saved classifier")
    parser.add_argument("data", type=Path, help="an .npz file with the images in x_test")
    parser.add_argument("--lean-only", action="store_true", help="the paper's form takes minutes")
    options = parser.parse_args(argv)
    classifier = poolcnn.load(options.model)
    if not isinstance(classifier, PoolCNNClassifier):
        parser.error(f"{options.model} holds a bare network, which gives no labels")
    with np.load(options.data) as file:
        images = file["x_test"]

    rows, results, changed = [], [], 0
    forms = ("lean",) if options.lean_only else get_args(Construction)
    for name, model, rewriting in _versions(classifier, forms):
        _, first = _timed(model.decision_function, images[:WARM_UP_IMAGES])
        scores, later = _timed(model.decision_function, images)
        labels = predicted(scores)
        results.append((scores, labels))
        original_scores, original_labels = results[0]
        same = int((labels == original_labels).sum())
        changed += len(images) - same
        rows.append(
            (
                name,
                f"{sum(len(net.convolutions) for net in model.networks_):,}",
                f"{sum(net.weight_count for net in model.networks_):,}",
                rewriting,
                f"{first:.2f}",
                f"{later:.2f}",
                f"{np.abs(scores - original_scores).max():.1e}",
                f"{same:,} of {len(images):,}",
            )
        )
        print(*rows[-1], sep="; ", file=sys.stderr)
    print(Table("rewrites", HEADER, rows).markdown())
    print(
        "\nDifferences are in `decision_function`, whose largest size is "
        f"{np.abs(results[0][0]).max():.3g}. The first call, on {WARM_UP_IMAGES} images, compiles. "
        f"One run on {hardware()}."
    )
    if changed:
        raise SystemExit(f"{changed} labels changed")


def _versions(
    classifier: PoolCNNClassifier, forms: Sequence[Construction]
) -> Iterator[tuple[str, PoolCNNClassifier, str]]:
    yield "as trained", classifier, MISSING
    for form, family in product(forms, get_args(Target)):
        change = partial(rewrite, family=family, construction=form)
        model, seconds = _timed(classifier.map_networks, change)
        yield f"{family}, {form}", model, f"{seconds:.3f}"


def _timed(function: Callable, argument: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    result = function(argument)
    return result, time.perf_counter() - start


if __name__ == "__main__":
    main()
