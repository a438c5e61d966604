"""Compile poolcnn's programs for an H100, and print their kernels and memory. It needs no GPU."""

import argparse
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import jax
import numpy as np
from jax.experimental import topologies

from benchmarks.tables import Table
from poolcnn import Network, PoolCNN, Recipe
from poolcnn.classifier.fitting.architecture import stack
from poolcnn.classifier.fitting.bags import BAG, bag_loss
from poolcnn.classifier.fitting.large import CHANNELS, WINDOW_RECIPE
from poolcnn.classifier.views.scanning import tile_scores
from poolcnn.training import start, step
from poolcnn.training.fitting import LARGEST_GROUP
from poolcnn.training.run import CALL_STEPS, Run, take_steps
from poolcnn.training.sample import Sample, Stored

from .architectures import DEFAULT, PAPER_SHAPE

PLUGINS = ("jax_cuda13_plugin", "jax_cuda12_plugin")
# An H100 SXM, in the fields of XLA's GpuDeviceInfoProto.
H100 = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "registers_per_block_limit": 2**16,
    "registers_per_core_limit": 2**16,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 227 * 2**10,
    "shared_memory_per_core": 228 * 2**10,
    "l2_cache_size": 50 * 2**20,
    "device_memory_size": 84_978_434_048,
    "memory_bandwidth": 3_352_320_000_000,
}

SMALL = PoolCNN.for_level("max-pool", 4, channels=4, image_shape=PAPER_SHAPE)
NARROW_AND_LARGE = PoolCNN("max-pool", (8, 8, 8), (3, 3, 3), 1, (1, 2), image_shape=(1024, 1024))
STORED_IMAGES = 500

Call = tuple[Any, tuple]
"""A jitted function and its arguments."""


def has_plugin() -> bool:
    return any(map(find_spec, PLUGINS))


def _images(model: PoolCNN, count: int) -> np.ndarray:
    assert model.image_shape is not None
    return np.zeros((count, *model.image_shape, 1), np.float32)


def _prediction(model: PoolCNN, count: int) -> Call:
    return jax.jit(Network.__call__), (model.random_network(0), _images(model, count))


def _step(model: PoolCNN, count: int) -> Call:
    images = _images(model, count)
    state = start(model.random_network(0), images)
    return jax.jit(step), (state, images, np.zeros(count, np.float32))


def _steps_of(run: Run) -> Call:
    return take_steps, (run.state, run.sample.stored, run.drawer()(CALL_STEPS), np.int32(1))


def _many() -> Call:
    sample = Sample.of(_images(SMALL, STORED_IMAGES), np.zeros(STORED_IMAGES))
    run = Run.begin(SMALL.random_network(0), sample, Recipe(), np.random.default_rng(0))
    return _steps_of(Run.together([run] * LARGEST_GROUP))


def _on_bags() -> Call:
    (model, grid), recipe = stack(CHANNELS, None), replace(WINDOW_RECIPE, loss=bag_loss(0))
    side = grid.side + 2 * recipe.shift
    pixels = np.zeros((STORED_IMAGES, side, side, BAG, 3), np.float16)
    stored = Stored(pixels, np.zeros(STORED_IMAGES, np.float32), margin=recipe.shift)
    sample = Sample(stored, np.arange(STORED_IMAGES))
    return _steps_of(
        Run.begin(model.random_network(0, 3), sample, recipe, np.random.default_rng(0))
    )


def _scan(side: int) -> Call:
    model, grid = stack(CHANNELS, None)
    counts = grid.tile_for([(side, side)])
    tile = np.zeros((1, *map(grid.pixels, counts), 3), np.float16)
    return jax.jit(partial(tile_scores, counts=counts)), (model.random_network(0, 3), tile)


PROGRAMS: dict[str, tuple[str, Callable[[], Call]]] = {
    "prediction": ("Prediction, small network, 16,384 images", partial(_prediction, SMALL, 2**14)),
    "wide-prediction": (
        "Prediction, the classifier's network, 2,048 images",
        partial(_prediction, DEFAULT, 2**11),
    ),
    "step": ("Step, small network, 32 images", partial(_step, SMALL, 32)),
    "wide-step": ("Step, the classifier's network, 32 images", partial(_step, DEFAULT, 32)),
    "large-step": ("Step, 8 channels, 2 images of 1024²", partial(_step, NARROW_AND_LARGE, 2)),
    "many": (f"`train_many`, {LARGEST_GROUP} small networks", _many),
    "bags": ("Large fit, steps on bags", _on_bags),
    "scan": ("Large fit, scan of an image of 448²", partial(_scan, 448)),
}


def absent_h100() -> Any:
    """A device to compile for. Nothing can run on it."""
    fields = " ".join(f"{name}: {value}" for name, value in H100.items())
    description = (
        f"gpu_device_info {{ {fields} cuda_compute_capability {{ major: 9 }} }} "
        'dnn_version_info { major: 9 minor: 4 } platform_name: "CUDA" '
        'device_description_str: "NVIDIA H100"'
    )
    found = topologies.get_topology_desc("", "cuda", topology="1x1x1", target_config=description)
    return found.devices[0]


def launches(program: str) -> Counter[str]:
    """How often each instruction occurs in compiled HLO, outside of fusions and reducers."""
    inner = set(re.findall(r"(?:calls|to_apply)=(%[\w.-]+)", program))
    computations = re.findall(r"^(?:ENTRY )?(%[\w.-]+) [^\n]*\{\n(.*?)^\}", program, re.M | re.S)
    bodies = "".join(body for name, body in computations if name not in inner)
    return Counter(re.findall(r"[)}\]] ([a-z-]+)\(", bodies))


def figures(call: Call, device: Any) -> list[str]:
    """The cells of a program's row."""
    function, arguments = call
    sharding = jax.sharding.SingleDeviceSharding(device)
    lowered = function.lower(
        *jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), arguments
        )
    )
    # Tuning would time kernels on the device.
    compiled = lowered.compile({"xla_gpu_autotune_level": 0})
    counts, memory = launches(compiled.as_text()), compiled.memory_analysis()
    sizes = len(lowered.as_text()), memory.argument_size_in_bytes, memory.temp_size_in_bytes
    kernels = counts["fusion"] + counts["custom-call"]
    return [str(kernels), str(counts["copy"]), *(f"{size / 1e6:,.2f}" for size in sizes)]


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed.gpu_programs", description=__doc__)
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, default=PROGRAMS)
    chosen = parser.parse_args(argv).programs
    if not has_plugin():
        raise SystemExit('JAX\'s CUDA plugin is not installed; run pip install "jax[cuda13]"')
    jax.config.update("jax_platforms", "cpu")  # or JAX would look for a real GPU
    device = absent_h100()
    rows = [[label, *figures(call(), device)] for label, call in map(PROGRAMS.__getitem__, chosen)]
    header = ["Program", "Kernels", "Copies", "Text (MB)", "Arguments (MB)", "Scratch (MB)"]
    print(Table("gpu_programs", header, rows).markdown())


if __name__ == "__main__":
    main()
