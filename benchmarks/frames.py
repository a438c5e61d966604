"""How long does one image take: a frame beside its export, and a photo at the command line?"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image

import poolcnn
from benchmarks.options import QUICK_WARNING, positive
from benchmarks.processes import all_cores
from benchmarks.tables import MISSING, Table, hardware
from poolcnn.classifier.inputs.images import read_pixels

CHECKOUT = Path(poolcnn.__file__).parents[1]
PHOTO, QUICK_PHOTO = (5472, 3648), (300, 200)  # width and height
FRAME_HEADER = "Model", "Frame", "Export (ms)", "`predict_proba` (ms)", "`predict` (ms)"
PHOTO_HEADER = "Model", "The other checkout (s)", "`poolcnn locate` (s)"

Clock = Callable[[], float]


def main(argv: Sequence[str] | None = None) -> None:
    """Print a table for the frames and one for the photos."""
    parser = argparse.ArgumentParser("python -m benchmarks.frames", description=__doc__)
    add = parser.add_argument
    add(
        "--model",
        nargs=2,
        action="append",
        type=Path,
        metavar=("MODEL", "IMAGE"),
        help="a saved classifier and a frame for it; may be repeated; default: a short fit",
    )
    add("--against", type=Path, metavar="CHECKOUT", help="also run `locate` in this checkout")
    add("--frames", type=positive, default=30, help="timed calls for each frame; default 30")
    add("--photos", type=int, default=3, help="timed runs of `locate`; default 3")
    add("--cpu-time", action="store_true", help="not wall time, for a machine that is busy")
    add("--quick", action="store_true", help="tiny sizes, only to see that it works")
    options = parser.parse_args(argv)
    clock = _cpu_time if options.cpu_time else time.perf_counter
    frames, photos = [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for model, image in options.model or [_short_fit(folder, options.quick)]:
            frames.append([model.stem, *_frame_row(model, image, folder, options.frames, clock)])
            if options.photos > 0:
                photo = _photo(image, QUICK_PHOTO if options.quick else PHOTO, folder)
                cells = _photo_row(model, photo, options.against, options.photos, clock)
                photos.append([model.stem, *cells])
    print(Table("frames", FRAME_HEADER, frames).markdown(), end="\n\n")
    if photos:
        print(Table("photos", PHOTO_HEADER, photos).markdown(), end="\n\n")
    print(
        f"Medians of {'CPU' if options.cpu_time else 'wall'} time on {len(all_cores()[0])} of the "
        f"cores of {hardware()}. In brackets: how many times as fast as the first in its row, "
        "which took turns with it. `locate` is a whole process on a JPEG of 20 megapixels, after "
        "one run has filled its caches.",
        *[QUICK_WARNING] * options.quick,
    )


def _short_fit(folder: Path, quick: bool) -> tuple[Path, Path]:
    """A model of the default's size. How little it has learned does not change its speed."""
    images, labels = poolcnn.datasets.shapes(40, image_size=31 if quick else 448, supersampling=1)
    images = (255 * images.clip(0, 1)).astype(np.uint8)
    classifier = poolcnn.PoolCNNClassifier(steps=20 if quick else 64, normal=0, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        poolcnn.save(classifier.fit(images, labels), folder / "shapes.safetensors")
    Image.fromarray(images[0]).save(folder / "frame.png")
    return folder / "shapes.safetensors", folder / "frame.png"


def _frame_row(model: Path, image: Path, folder: Path, runs: int, clock: Clock) -> list[str]:
    """Each side gets the frame in the type that suits it, so the export is spared a conversion."""
    classifier, frame = poolcnn.load(model), np.ascontiguousarray(read_pixels(image)[None])
    if not isinstance(classifier, poolcnn.PoolCNNClassifier):
        raise SystemExit(f"{model} holds a bare network, not a classifier")
    if frame.shape[3] != (channels := classifier.preprocessing_.channels):
        raise SystemExit(f"the export of {model} needs a frame of {channels} channels, not {image}")
    poolcnn.export_onnx(classifier, folder / "model.onnx")
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = len(all_cores()[0])
    settings.add_session_config_entry("session.force_spinning_stop", "1")  # else it slows our turn
    session = onnxruntime.InferenceSession(folder / "model.onnx", settings)
    values = classifier.preprocessing_.values
    floats = np.float32(frame / values.divisor(frame.dtype) * values.divisor(np.dtype("f4")))
    export = partial(session.run, ["probabilities"], {"images": floats})
    if not np.allclose(export()[0], classifier.predict_proba(frame), atol=1e-4):
        raise SystemExit(f"{model} and its export disagree on {image}")
    calls = export, partial(classifier.predict_proba, frame), partial(classifier.predict, frame)
    with warnings.catch_warnings(action="ignore", category=poolcnn.UnlikeWarning):
        return ["×".join(map(str, frame.shape[1:])), *_cells(1000 * _in_turns(calls, runs, clock))]


def _photo(image: Path, size: tuple[int, int], folder: Path) -> Path:
    """The frame as a large colour JPEG, with a camera's noise so that it is as slow to decode."""
    with Image.open(image) as frame:
        smooth = np.asarray(frame.convert("RGB").resize(size))
    noise = np.random.default_rng(0).integers(-6, 7, (*smooth.shape[:2], 1), np.int16)
    photo = Image.fromarray((smooth + noise).clip(0, 255).astype(np.uint8))
    photo.save(folder / "photo.jpg", quality=92)
    return folder / "photo.jpg"


def _photo_row(model: Path, photo: Path, other: Path | None, runs: int, clock: Clock) -> list[str]:
    def run(checkout: Path, *arguments: str | Path) -> None:
        # As for an installed package, Python may keep its bytecode.
        caches = dict.fromkeys(("XDG_CACHE_HOME", "PYTHONPYCACHEPREFIX"), str(photo.parent))
        own = {"PYTHONPATH": str(checkout.resolve()), "PYTHONDONTWRITEBYTECODE": ""}
        command, environment = [sys.executable, "-m", "poolcnn", *arguments], os.environ | caches
        subprocess.run(
            command, cwd=photo.parent, env=environment | own, check=True, capture_output=True
        )

    checkouts = [CHECKOUT]
    if other:
        with suppress(subprocess.CalledProcessError):  # the file may be too new for it
            run(other, "info", model.resolve())
            checkouts.insert(0, other)
    calls = [partial(run, each, "locate", model.resolve(), photo) for each in checkouts]
    return [MISSING, *_cells(_in_turns(calls, runs, clock))][-2:]


def _in_turns(calls: Sequence[Callable[[], object]], runs: int, clock: Clock) -> np.ndarray:
    """Seconds, (runs, calls), after a round that is not timed. Turns share a machine's moods."""
    seconds = np.empty((1 + runs, len(calls)))
    for run, index in np.ndindex(seconds.shape):
        start = clock()
        calls[index]()
        seconds[run, index] = clock() - start
    return seconds[1:]


def _cells(times: np.ndarray) -> list[str]:
    medians, gains = np.median(times, axis=0), np.median(times[:, :1] / times, axis=0)
    others = (f"{own:.3g} ({gain:.2f}×)" for own, gain in zip(medians[1:], gains[1:], strict=True))
    return [f"{medians[0]:.3g}", *others]


def _cpu_time() -> float:
    spent = os.times()
    return time.process_time() + spent.children_user + spent.children_system


if __name__ == "__main__":
    main()
