import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding
from numpy.testing import assert_allclose

import theory

MODEL = theory.random_model((2,), (2,), seed=0)
IMAGES = np.random.default_rng(0).random((6, 11, 11), np.float32)


def test_a_model_can_be_jitted_and_passed_to_a_jitted_function():
    other = theory.random_model((2,), (2,), seed=1)
    apply = jax.jit(lambda model, images: model(images))
    assert_allclose(jax.jit(MODEL)(IMAGES), MODEL.eta(IMAGES), atol=1e-6)
    for model in (MODEL, other):
        assert_allclose(apply(model, IMAGES), model.eta(IMAGES), atol=1e-6)


def test_a_model_is_exported_with_a_symbolic_batch():
    images = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 11, 11"), np.float32)
    exported = jax.export.export(jax.jit(MODEL))(images)
    for count in (1, 6):
        assert_allclose(exported.call(IMAGES[:count]), MODEL.eta(IMAGES[:count]), atol=1e-6)


def test_a_sharded_batch_stays_on_its_devices():
    # JAX fixes its devices at the start, so two of them need a process of their own.
    command = [sys.executable, "-m", "tests.lemmas.test_models_are_jax_values"]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]


def on_two_devices():
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", 2)
    batch = jax.P("batch")

    def values_and_slopes(model, images):
        return model(images), jax.grad(lambda x: model(x).sum())(images)

    expected = jax.jit(values_and_slopes)(MODEL, IMAGES)
    for axis_type in (AxisType.Auto, AxisType.Explicit):
        mesh = jax.make_mesh((2,), ("batch",), (axis_type,))
        images = jax.device_put(IMAGES, NamedSharding(mesh, batch))
        with jax.set_mesh(mesh):
            mapped = jax.shard_map(values_and_slopes, in_specs=(jax.P(), batch), out_specs=batch)
            for function in (values_and_slopes, mapped):
                program = jax.jit(function).lower(MODEL, images).compile()
                assert "all-gather" not in program.as_text()
                for ours, wanted in zip(program(MODEL, images), expected, strict=True):
                    assert_allclose(ours, wanted, atol=1e-6)


if __name__ == "__main__":
    on_two_devices()
