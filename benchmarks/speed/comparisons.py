"""The sections that time the same networks in every framework."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from benchmarks import processes
from benchmarks.processes import Lanes
from poolcnn import PoolCNN

from . import architectures
from .bench import OURS, Bench
from .frameworks import Variant
from .timing import Work

BATCH_SIZE = 32
GROUP = 16
BULK_IMAGES = 4096
CALL_SIZES = (1, 100, 10_000, 100_000)
# Channels, pixels on a side, images in a batch.
WIDE = [(16, 63, 256), (64, 255, 1), (16, 255, 1), (32, 127, 8), (64, 63, 32)]
# The same, with the channels of each block.
STACKS = [
    ((8, 16, 32, 32), 640, 1),
    ((16, 32, 64), 200, 1),
    ((32, 48, 64), 48, 64),
    ((16, 16, 32, 32), 352, 2),
]
RECIPES = {"plain recipe": False, "default recipe": True}  # whether each normalises

COMPILED = Variant("torch-compile", channels_last=True)
EAGER = [Variant("flax"), Variant("torch"), Variant("torch", channels_last=True), Variant("keras")]
ONNX_RUNTIME = [Variant("onnxruntime"), Variant("onnxruntime", blocked=True)]


@dataclass(frozen=True)
class Case:
    """A row of a table. The summary has one row for all cases of a `group`."""

    name: str
    group: str
    work: Work
    model: PoolCNN = field(repr=False)
    variants: Sequence[Variant] = field(repr=False)
    in_channels: int = 1


class Comparison(NamedTuple):
    cases: Sequence[Case]
    lanes: Lanes


def training(bench: Bench) -> Comparison:
    """Adam steps on batches of 32, summed over cores and over the networks of a PyTorch group."""
    variants = [Variant(OURS), *EAGER, *_grouped(GROUP), COMPILED]
    work = Work("step", BATCH_SIZE, *_windows(bench, 5), our_steps=10 if bench.quick else 200)
    cases = [
        Case(name, f"{group}, {recipe}", replace(work, batch_norm=batch_norm), model, variants)
        for name, group, model in _networks(bench, bench.architectures)
        for recipe, batch_norm in RECIPES.items()
    ]
    return Comparison(cases, bench.lanes)


def prediction(bench: Bench) -> Comparison:
    """Prediction of many images from NumPy to NumPy, summed over cores."""
    work = Work("prediction", 128 if bench.quick else BULK_IMAGES, *_windows(bench, 5))
    variants = _predicting(bench, work.images, chunks=(8, 32, 128, 512))
    variants += [replace(variant, chunk=min(512, work.images)) for variant in _grouped(GROUP)]
    networks = _networks(bench, bench.architectures)
    cases = [Case(name, group, work, model, variants) for name, group, model in networks]
    return Comparison(cases, bench.lanes)


def wide(bench: Bench) -> Comparison:
    """F₁ with many channels on large colour images, as one process that has every core."""
    cases, windows = [], _windows(bench, 3)
    for channels, side, batch in [(16, 63, 2)] if bench.quick else WIDE:
        model, name = architectures.wide(channels, side), f"k={channels}, {side} px, batch {batch}"
        for recipe, batch_norm in RECIPES.items():
            work = Work("step", batch, *windows, batch_norm, our_steps=6, our_set_up=False)
            variants = [Variant(OURS), *EAGER, COMPILED]
            cases.append(Case(name, f"step, {recipe}", work, model, variants, 3))
        variants = _predicting(bench, batch, chunks=(1, 8, batch))
        cases.append(
            Case(name, "prediction", Work("prediction", batch, *windows), model, variants, 3)
        )
    return Comparison(cases, processes.all_cores())


def stacks(bench: Bench) -> Comparison:
    """Prediction of colour images by networks like the classifier's, with every core."""
    cases = [
        Case(
            f"k={','.join(map(str, channels))}, {side} px, batch {batch}",
            "prediction",
            Work("prediction", batch, *_windows(bench, 5)),
            architectures.stack(channels, side),
            _predicting(bench, batch, chunks=(1, 8, batch)),
            3,
        )
        for channels, side, batch in ([((8, 16), 20, 2)] if bench.quick else STACKS)
    ]
    return Comparison(cases, processes.all_cores())


def calls(bench: Bench) -> Comparison:
    """Prediction of few and of many images, as one process that has the whole device."""
    cases = [
        Case(
            f"{name}, n={count:,}",
            f"{group}, from {'the device' if on_device else 'NumPy'}",
            Work("prediction", count, *_windows(bench, 3), on_device=on_device),
            model,
            _predicting(bench, count, chunks=(100, 1000)),
        )
        for name, group, model in _networks(bench, 1)
        for on_device in (False, True)
        for count in (CALL_SIZES[1:2] if bench.quick else CALL_SIZES)
    ]
    return Comparison(cases, processes.all_cores())


def seeds(bench: Bench) -> Comparison:
    """Adam steps of many seeds of one architecture, summed over the seeds."""
    copies, steps = (2, 10) if bench.quick else (GROUP, 200) if bench.on_cpu else (256, 2000)
    variants = [
        Variant(OURS, copies),
        Variant("flax"),
        Variant("flax", copies),
        *_grouped(copies),
        replace(COMPILED, copies=copies),
        Variant("keras"),
    ]
    (model,) = architectures.drawn(1, bench.seed)
    name = f"{architectures.describe(model)}, {copies} seeds"
    work = Work("step", BATCH_SIZE, *_windows(bench, 3), our_steps=steps)
    cases = [
        Case(name, recipe, replace(work, batch_norm=batch_norm), model, variants)
        for recipe, batch_norm in RECIPES.items()
    ]
    return Comparison(cases, bench.lanes)


SECTIONS: dict[str, Callable[[Bench], Comparison]] = {
    section.__name__: section for section in (training, prediction, wide, stacks, calls, seeds)
}


def _networks(bench: Bench, drawn: int) -> list[tuple[str, str, PoolCNN]]:
    """The name, group and architecture of some networks of the grid, and of the classifier's."""
    grid, group = architectures.drawn(drawn, bench.seed), f"the paper's grid (seed {bench.seed})"
    return [
        *((architectures.describe(model), group, model) for model in grid),
        ("F1, 32 px, k=16 to 64", "the classifier's network", architectures.DEFAULT),
    ]


def _predicting(bench: Bench, count: int, chunks: Sequence[int]) -> list[Variant]:
    """poolcnn gets all images in one call. Each peer gets the chunks that suit it best."""
    sizes = sorted({min(size, count) for size in (chunks if bench.on_cpu else (*chunks, count))})
    peers = [replace(variant, chunk=size) for variant in EAGER + ONNX_RUNTIME for size in sizes]
    # Each further size would cost torch.compile many seconds.
    compiled = replace(COMPILED, chunk=sizes[len(sizes) // 2] if bench.on_cpu else count)
    return [Variant(OURS), *peers, compiled]


def _grouped(copies: int) -> list[Variant]:
    return [Variant("torch", copies), Variant("torch", copies, channels_last=True)]


def _windows(bench: Bench, count: int) -> tuple[int, float]:
    return (2, 0.02) if bench.quick else (count, 0.2)
