"""Run as a program by `test_networks_are_jax_values`, since JAX fixes its devices at the start."""

import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding
from numpy.testing import assert_allclose

import poolcnn

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 2)
P = jax.P
rng = np.random.default_rng(0)
IMAGES, TARGETS = rng.random((300, 13, 13), np.float32), rng.random(300, np.float32)
START = poolcnn.PoolCNN.for_level("max-pool", 2, channels=3, image_shape=(13, 13)).random_network(0)
NET, STATE = poolcnn.scale_init(START, IMAGES), poolcnn.training.start(START, IMAGES)


def by_layers(net, images):
    x = poolcnn.conv_layer(images[..., None], net.layers[0].kernel, net.layers[0].bias)
    x = poolcnn.subsample(poolcnn.average_pool(poolcnn.max_pool(x, 2), 2), 2)
    return poolcnn.global_max(x, net.output_weights)


def gradient(net, images):
    return jax.grad(lambda net: (net(images) ** 2).sum())(net)


FUNCTIONS = {
    "outputs": lambda net, x, y: (net(x), net.features(x)),
    "gradient": lambda net, x, y: gradient(net, x),
    "layers": lambda net, x, y: jax.grad(lambda net: by_layers(net, x).sum())(net),
    "normalised step": lambda net, x, y: poolcnn.training.step(STATE, x, y)[0].optimizer_state,
}
EXPECTED = {name: jax.jit(each)(NET, IMAGES, TARGETS) for name, each in FUNCTIONS.items()}


def check(name, function, *arguments):
    program = function.lower(*arguments).compile()
    assert "all-gather" not in program.as_text(), name
    pairs = zip(*map(jax.tree.leaves, (program(*arguments), EXPECTED[name])), strict=True)
    for ours, expected in pairs:
        assert_allclose(ours, expected, atol=1e-4 * np.abs(expected).max(), err_msg=name)


NETS = jax.tree.map(lambda w: np.stack([w, -w, 2 * w, w + 0.1]), NET)
MAPPED = {
    "many networks": jax.vmap(gradient, (0, None)),
    "each image": jax.vmap(lambda net, image: gradient(net, image[None]), (None, 0)),
}
EXPECTED["many networks"] = jax.jit(MAPPED["many networks"])(NETS, IMAGES[:4])
EXPECTED["each image"] = jax.jit(MAPPED["each image"])(NET, IMAGES[:4])

for axis_type in (AxisType.Auto, AxisType.Explicit):
    mesh = jax.make_mesh((2,), ("batch",), (axis_type,))
    batch = jax.device_put((IMAGES, TARGETS), NamedSharding(mesh, P("batch")))
    outputs = NET(batch[0])
    assert outputs.sharding.spec == P("batch")
    assert_allclose(outputs, EXPECTED["outputs"][0], atol=1e-5)
    with jax.set_mesh(mesh):
        for name, function in FUNCTIONS.items():
            check(name, jax.jit(function), NET, *batch)
        nets, few = jax.device_put((NETS, IMAGES[:4]), P("batch"))
        check("many networks", jax.jit(MAPPED["many networks"]), nets, IMAGES[:4])
        check("each image", jax.jit(MAPPED["each image"]), jax.device_put(NET, P()), few)
        # The gradient of weights that all devices share is summed over them.
        mapped = jax.shard_map(gradient, in_specs=(P(), P("batch")), out_specs=P())
        check("gradient", jax.jit(mapped), NET, batch[0])
        forward = jax.shard_map(
            lambda net, x: net(x), in_specs=(P(), P("batch")), out_specs=P("batch")
        )
        check("gradient", jax.jit(jax.grad(lambda *a: (forward(*a) ** 2).sum())), NET, batch[0])  # noqa: B023
