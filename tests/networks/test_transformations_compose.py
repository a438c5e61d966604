"""Each composed transformation, under jit, against the same one of a naive network."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from poolcnn import FAMILIES, Conv, MaxPool, PoolCNN

from .draws import like, lively


@jax.default_matmul_precision("highest")  # a GPU would round to TF32
def naive(net, images):
    x = images[..., None]
    for layer in net.layers:
        _, height, width, _ = x.shape
        if isinstance(layer, Conv):
            padding = [(0, len(layer.kernel) - 1)] * 2
            x = jax.lax.conv_general_dilated(
                x, layer.kernel, (1, 1), padding, dimension_numbers=("NHWC", "HWIO", "NHWC")
            )
            x = jax.nn.relu(x + layer.bias[None, None, None])
        elif isinstance(layer, MaxPool):
            x = jnp.pad(x, [(0, 0), (0, height % 2), (0, width % 2), (0, 0)])
            for pair in (
                lambda x: (x[:, ::2], x[:, 1::2]),
                lambda x: (x[:, :, ::2], x[:, :, 1::2]),
            ):
                first, second = pair(x)
                x = jnp.where(second > first, second, first)
        else:
            x = x[:, :: layer.size, :: layer.size]
    scores = (x[:, : net.bounds[0], : net.bounds[1]] @ net.output_weights).reshape(len(x), -1)
    return jnp.take_along_axis(scores, scores.argmax(axis=1, keepdims=True), axis=1)[:, 0]


def loss(forward):
    return lambda net, images: (forward(net, images) ** 2).sum()


def stacked(net):
    return jax.tree.map(lambda w: jnp.stack([w, 1.5 * w + 0.1]), net)


def each_image(forward):
    return lambda net, images: jax.vmap(lambda image: forward(net, image[None])[0])(images)


TRANSFORMATIONS = {
    "grad of vmap": lambda f, net, x, _: jax.grad(loss(each_image(f)), (0, 1))(net, x),
    "vmap of grad": lambda f, net, x, _: jax.vmap(jax.grad(loss(f)), (None, 0))(net, x[:, None]),
    "grad of many networks": lambda f, net, x, _: jax.grad(loss(jax.vmap(f, (0, None))))(
        stacked(net), x
    ),
    "jvp": lambda f, net, x, tangent: jax.jvp(f, (net, x), tangent),
    "hessian": lambda f, net, x, _: jax.hessian(loss(f))(net, x),
    "grad of grad": lambda f, net, x, _: jax.grad(loss(jax.grad(loss(f), 1)))(net, x),
}


# On the larger image the derivative is taken in the winners' receptive fields alone.
@pytest.mark.parametrize("shape", [(5, 7), (13, 11)])
@pytest.mark.parametrize("name", TRANSFORMATIONS)
def test_entry_by_entry(name, shape):
    rng = np.random.default_rng(1)
    model = PoolCNN.for_level("max-pool", 2, channels=2, image_shape=shape)
    point = lively(model.random_network(0), rng), rng.normal(size=(3, *shape))
    net, images, tangent = jax.tree.map(np.float32, (*point, like(point, rng)))
    transformed = jax.jit(TRANSFORMATIONS[name], static_argnums=0)
    ours = jax.tree.leaves(transformed(lambda net, x: net(x), net, images, tangent))
    expected = jax.tree.leaves(transformed(naive, net, images, tangent))
    assert all(np.any(leaf) for leaf in expected[:1])
    for our_leaf, leaf in zip(ours, expected, strict=True):
        assert_allclose(our_leaf, leaf, rtol=1e-4, atol=1e-5 * np.abs(leaf).max())


def exported_gradient(model, platforms=("cpu",)):
    images = jax.ShapeDtypeStruct((32, *model.image_shape), np.float32)
    gradient = jax.jit(jax.grad(loss(lambda net, x: net(x))))
    return jax.export.export(gradient, platforms=platforms)(model.random_network(0), images)


@pytest.mark.parametrize(("family", "channels"), [*((f, 4) for f in FAMILIES), ("max-pool", 32)])
def test_lowers_for_accelerators_at_full_precision(family, channels):
    model = PoolCNN.for_level(family, 3, channels=channels, image_shape=(31, 31))
    lines = exported_gradient(model, ("cuda", "tpu")).mlir_module().splitlines()
    products = [line for line in lines if "hlo.dot_general" in line or "hlo.convolution" in line]
    assert products
    assert all("HIGHEST" in line for line in products)


def test_the_program_does_not_grow_with_the_filter():
    def length(size):
        model = PoolCNN("no-pool", (2, 2), (size, size), image_shape=(40, 40))
        return exported_gradient(model).mlir_module().count("stablehlo.")

    assert length(33) < 1.2 * length(17)


def test_a_constant_network_on_constant_images_works_under_jit():
    net = PoolCNN("no-pool", 3, (2,)).random_network(0)
    images = np.random.default_rng(0).random((2, 4, 4), np.float32)
    assert_allclose(jax.jit(lambda scale: scale * net(images))(2.0), 2 * net(images), rtol=1e-6)
