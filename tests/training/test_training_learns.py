import subprocess
import sys
from dataclasses import replace

import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import poolcnn
from poolcnn import PoolCNN, Recipe, TrainingError
from poolcnn.threads import in_threads, one_ahead
from poolcnn.training import fitting, racing
from poolcnn.training.batches import Batches, Draws
from poolcnn.training.normalization import fold, outputs_and_moments
from poolcnn.training.run import Run, take_steps
from poolcnn.training.sample import Sample, assemble

KEY = jax.random.key(0)
MODEL = PoolCNN.for_level("max-pool", 2, channels=4, image_shape=(8, 8))
NET = MODEL.random_network(0)


def bars(count, seed=0):
    """A bright pair of pixels: one above the other in class 0, side by side in class 1."""
    rng = np.random.default_rng(seed)
    images, labels = 0.2 * rng.random((count, 8, 8), np.float32), np.arange(count) % 2
    for image, label in zip(images, labels, strict=True):
        i, j = rng.integers(2, 5, size=2)
        image[i, j] = image[i + 1 - label, j + label] = 1
    return images, labels


def error(net, threshold=0.5):
    images, labels = bars(200, seed=1)
    return np.mean((net(images) >= threshold) != labels)


def flat(net):
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(net)])


@pytest.mark.parametrize(
    ("settings", "threshold"),
    [({"restarts": 3}, 0.5), ({"loss": "logistic", "shift": 1}, 0), ({"batch_norm": False}, 0.5)],
)
def test_learns_what_the_start_cannot_do(settings, threshold):
    net, history = poolcnn.train(NET, *bars(100), key=KEY, steps=800, **settings)
    assert error(NET, threshold) > 0.3
    assert error(net, threshold) < 0.03
    assert history.loss.shape == (800,)
    assert jax.tree.structure(net) == jax.tree.structure(NET)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize("relabel", [lambda y: y, lambda y: 1 - y, lambda y: y / 9])
def test_a_trained_network_starts_from_its_function_whatever_the_task(loss, relabel):
    images, labels = bars(100)
    trained, _ = poolcnn.train(NET, images, labels, key=KEY, steps=300)
    settings = {"key": KEY, "steps": 1, "learning_rate": 1e-9, "loss": loss}
    again, _ = poolcnn.train(trained, images, relabel(labels), **settings)
    assert_allclose(again(images), trained(images), atol=1e-5)


@pytest.mark.parametrize("setting", ["batch_norm", "scale_init"])
def test_a_setting_that_is_given_applies_to_any_network(setting):
    images, _ = bars(32)
    faint = jax.tree.map(lambda weights: weights / 3, NET)

    def begun(net, **settings):
        return poolcnn.training.finish(poolcnn.training.start(net, images, **settings), [images])

    assert_array_equal(flat(begun(faint)), flat(faint))
    assert faint.features(images).std() < 0.05
    assert begun(faint, **{setting: True}).features(images).std() > 0.3
    with pytest.raises(ValueError, match="need a Network"):
        begun(jax.tree_util.Partial(lambda net, x: net(x), NET), **{setting: True})


def test_only_a_random_start_counts_as_untrained():
    assert all(MODEL.random_network(seed).is_untrained for seed in range(200))
    assert MODEL.to_network(MODEL.init(KEY, np.zeros((1, 8, 8)))).is_untrained
    assert not poolcnn.train(NET, *bars(32), key=KEY, recipe=Recipe.plain(1))[0].is_untrained
    assert jax.tree.map(np.float64, NET).is_untrained
    assert not replace(NET, output_weights=NET.output_weights * 0.999).is_untrained
    for kernel in ([0.25] * 4, [0.5, -0.5, 0.1, 0.2], [0.1, 0.2, 0.3, 0.4], [1, 2, 3, 4]):
        layers = [("conv", np.reshape(kernel, (2, 2, 1, 1)), [0])]
        assert not poolcnn.Network.from_layers(layers, [1]).is_untrained


def test_a_step_can_be_differentiated():
    images, labels = bars(16)

    def loss_after_a_step(rate):
        state = replace(start, peak_rate=rate)
        for _ in range(2):
            state, loss = poolcnn.training.step(state, images, labels)
        return loss

    start = poolcnn.training.start(NET, images, optimizer=optax.sgd(1.0))
    slope = (loss_after_a_step(0.0011) - loss_after_a_step(0.0009)) / 0.0002
    assert_allclose(jax.grad(loss_after_a_step)(0.001), slope, rtol=0.05)


def test_settings_that_an_optimizer_replaces_are_refused():
    with pytest.raises(ValueError, match="weight_decay has no effect beside optimizer"):
        poolcnn.train(NET, *bars(8), key=KEY, optimizer=optax.sgd(0.1), weight_decay=1)


def test_scale_init_revives_every_dead_start():
    model, images = PoolCNN.for_level("max-pool", 2, channels=2, image_shape=(8, 8)), bars(32)[0]
    starts = [model.random_network(seed) for seed in range(20)]
    assert any(np.ptp(net(images)) == 0 for net in starts)
    for net in starts:
        features = poolcnn.scale_init(net, images).features(images)
        assert (features.max(axis=(0, 1, 2)) > 0.1).all()


@pytest.mark.parametrize(
    "images", [np.zeros((0, 8, 8)), np.full((2, 8, 8), np.nan), np.zeros((2, 9, 9))]
)
def test_scale_init_explains_bad_images(images):
    with pytest.raises(ValueError, match="images"):
        poolcnn.scale_init(NET, images)


def test_learns_real_targets():
    images, _ = bars(100)
    images *= np.linspace(0.2, 1, 100)[:, None, None]
    targets = 30 * images.max(axis=(1, 2)) - 10
    net, _ = poolcnn.train(NET, images, targets, key=KEY)
    assert np.mean((net(images) - targets) ** 2) < 0.05 * targets.var()


def test_the_plain_recipe_is_adam_on_the_given_weights():
    images, labels = bars(32)
    adam, expected = optax.adam(1e-3), NET
    state = adam.init(NET)
    gradient = jax.jit(jax.grad(lambda net: ((net(images) - labels) ** 2).mean()))
    for _ in range(3):
        updates, state = adam.update(gradient(expected), state)
        expected = optax.apply_updates(expected, updates)
    net, _ = poolcnn.train(NET, images, labels, key=KEY, recipe=Recipe.plain(3))
    assert_allclose(flat(net) - flat(NET), flat(expected) - flat(NET), atol=1e-5)


def test_a_users_optimiser_sees_the_network():
    def only_vectors(net):
        return jax.tree.map(lambda leaf: leaf.ndim > 1, net)

    optimizer = optax.chain(optax.sgd(0.1), optax.masked(optax.set_to_zero(), only_vectors))
    net, _ = poolcnn.train(NET, *bars(32), key=KEY, optimizer=optimizer, recipe=Recipe.plain(3))
    assert_array_equal(net.layers[0].kernel, NET.layers[0].kernel)
    assert np.any(net.output_weights != NET.output_weights)


def test_a_trained_network_goes_on_from_where_it_is():
    net, _ = poolcnn.train(NET, *bars(100), key=KEY, steps=300)
    settings = {"key": KEY, "steps": 2, "learning_rate": 1e-5}
    results = [
        poolcnn.train(net, *bars(400), **settings),
        *poolcnn.train_many([net], *bars(400), **settings),
    ]
    for again, history in results:
        assert history.loss[0] < 0.05
        assert_allclose(flat(again), flat(net), atol=1e-3)


def test_folding_keeps_the_function_and_the_gradient_is_right():
    images = bars(16)[0][..., None].astype(np.float64)
    rng = np.random.default_rng(0)
    net = jax.tree.map(lambda leaf: rng.normal(size=leaf.shape), NET)
    direction = jax.tree.map(lambda leaf: rng.normal(size=leaf.shape), NET)

    @jax.jit
    @lambda function: jax.value_and_grad(function, has_aux=True)
    def loss(step):
        moved = jax.tree.map(lambda w, d: w + step * d, net, direction)
        outputs, moments = outputs_and_moments(moved, images)
        return (outputs**2).sum(), (outputs, moments)

    with jax.enable_x64(True):
        (_, (outputs, moments)), slope = loss(0.0)
        assert_allclose(fold(net, [moments])(images), outputs, rtol=1e-9)
        assert_allclose(slope, (loss(1e-7)[0][0] - loss(-1e-7)[0][0]) / 2e-7, rtol=1e-5)


def test_seeds_step_counts_and_rates_share_a_program():
    poolcnn.train(NET, *bars(40), key=KEY, steps=5)
    programs = take_steps._cache_size()
    poolcnn.train(MODEL.random_network(1), *bars(40, seed=1), key=KEY, steps=93, learning_rate=0.05)
    assert take_steps._cache_size() == programs


def test_networks_trained_in_one_program_equal_those_trained_alone(monkeypatch):
    nets = [MODEL.random_network(seed) for seed in range(3)]
    alone = poolcnn.train_many(nets, *bars(64), key=KEY, steps=4)
    monkeypatch.setattr(fitting, "_group_size", lambda nets, *_: len(nets))
    together = poolcnn.train_many(nets, *bars(64), key=KEY, steps=4)
    assert len({history.loss[-1] for _, history in alone}) == 3
    for (_, one), (_, other) in zip(alone, together, strict=True):
        assert_allclose(one.loss, other.loss, rtol=1e-3)


@pytest.mark.parametrize("order", [(0, 1, 0), (1, 0, 1)])
def test_trained_and_fresh_networks_in_one_call_are_each_treated_as_alone(order, monkeypatch):
    choices = NET, poolcnn.train(NET, *bars(100), key=KEY, steps=300)[0]
    nets = [choices[index] for index in order]
    monkeypatch.setattr(fitting, "_group_size", lambda *_: 1)
    alone = poolcnn.train_many(nets, *bars(64), key=KEY, steps=1)
    monkeypatch.setattr(fitting, "_group_size", lambda *_: 3)
    together = poolcnn.train_many(nets, *bars(64), key=KEY, steps=1)
    assert [history.loss[0] < 0.05 for _, history in together] == list(order)
    assert_allclose([h.loss for _, h in together], [h.loss for _, h in alone], rtol=1e-3)


def test_every_local_device_gets_a_share():
    program = """
import jax, numpy as np, poolcnn
from poolcnn.training import run
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 2)
used, compiled = set(), run.take_steps
def watched(*arguments):
    state, record = compiled(*arguments)
    used.update(record.devices())
    return state, record
run.take_steps = watched
model = poolcnn.PoolCNN("no-pool", 2, (2,))
images = np.random.default_rng(0).random((8, 3, 3))
nets = [model.random_network(seed) for seed in range(3)]
results = poolcnn.train_many(nets, images, images[:, 0, 0], key=jax.random.key(0), steps=200)
assert len(used) == 2 and len(results) == 3
assert all(history.loss[-1] < history.loss[0] for _, history in results)
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_batches_cover_each_epoch_however_they_are_drawn():
    recipe = Recipe(batch_size=4, shift=2, mirror=True, exposure=2)
    whole, pieces = (Batches(np.arange(10), None, recipe, 0) for _ in range(2))
    draws = whole.draw(50)
    for field, *parts in zip(draws, *(pieces.draw(steps) for steps in (1, 7, 42)), strict=True):
        assert_array_equal(field, np.concatenate(parts))
    assert_array_equal(np.sort(draws.indices.reshape(20, 10)), np.tile(np.arange(10), (20, 1)))
    assert set(draws.rows[..., 0].flat) == set(draws.columns[..., 0].flat) == {-2, -1, 0, 1, 2}
    assert (set(draws.rows[..., 1].flat), set(draws.columns[..., 1].flat)) == ({0}, {0, 1})
    assert 0.5 <= draws.exposures.min() < 0.55 < 1.8 < draws.exposures.max() <= 2


def test_weights_say_how_often_an_image_is_drawn():
    stream = Batches(np.array([7, 5, 3, 1]), np.array([0, 3, 1, 0]), Recipe(batch_size=4), 0)
    assert_array_equal(np.sort(stream.draw(30).indices), [[3, 5, 5, 5]] * 30)


def test_the_pixels_of_an_assembled_batch():
    pixels = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
    sample = Sample.of(pixels, [5, 6], scale=np.array([1, 2]), offset=np.array([0, -24]))
    rows, columns = np.array([[0, 0], [1, 0], [0, 1]]), np.array([[0, 0], [-2, 0], [1, 1]])
    images, targets = assemble(sample.stored, Draws(np.array([1, 0, 0]), rows, columns, None))
    assert_array_equal(images[0], 2 * pixels[0])
    assert_array_equal(images[1], [[4, 4, 4, 5], [8, 8, 8, 9], [8, 8, 8, 9]])
    assert_array_equal(images[2], [[11, 11, 10, 9], [7, 7, 6, 5], [3, 3, 2, 1]])
    assert_array_equal(targets, [6, 5, 5])
    assert_array_equal(sample[[1]].images(), images[:1])


def test_a_race_keeps_the_best_run():
    sample, rng = Sample.of(*bars(64)), np.random.default_rng(0)
    recipes = [Recipe(steps=300, learning_rate=rate) for rate in (1e-7, 1e30, 0.02, 1e-6)]
    standings = racing.race([Run.begin(NET, sample, recipe, rng) for recipe in recipes])
    assert (standings[0].entry, standings[-1].entry) == (2, 1)
    assert [standing.run.steps_done for standing in standings] == [300, 30, 30, 30]


def test_what_a_step_evaluates_is_the_finished_network():
    images, labels = bars(32)
    state = poolcnn.training.start(NET, images, steps=40)
    for _ in range(20):
        state, _ = poolcnn.training.step(state, images, labels)
    net = poolcnn.training.finish(state, [images])
    _, loss = poolcnn.training.step(state, images, labels)
    assert_allclose(loss, np.mean((net(images) - labels) ** 2), rtol=1e-4)
    assert loss < 0.24


def test_looking_at_a_run_does_not_change_it():
    run = Run.begin(NET, Sample.of(*bars(64)), Recipe(), np.random.default_rng(0)).advanced(5)
    unseen = run.advanced(5)
    assert np.any(flat(run.network) != flat(unseen.network))
    assert_array_equal(flat(run.advanced(5).network), flat(unseen.network))


def test_any_callable_pytree_gets_the_loop():
    def variant(activation, columns, weights, images):
        return activation(images[:, 0][:, columns] @ weights["w"] + weights["b"])

    weights = {"w": np.zeros(2, np.float32), "b": np.zeros(())}
    start = jax.tree_util.Partial(variant, jax.numpy.tanh, np.array([1, 3]), weights)
    images = np.random.default_rng(0).normal(size=(64, 2, 4))
    targets = np.tanh(images[:, 0, 1] - 2 * images[:, 0, 3] + 0.5)
    for net, _ in (
        poolcnn.train(start, images, targets, key=KEY, steps=4000, learning_rate=0.05),
        *poolcnn.train_many([start], images, targets, key=KEY, steps=4000, learning_rate=0.05),
    ):
        assert_allclose(flat(net.args[2]), [0.5, 1, -2], atol=0.01)


def test_a_sweep_marks_the_starts_that_died_or_diverged(monkeypatch):
    dead = jax.tree.map(lambda w: -np.ones_like(w), NET)
    huge = jax.tree.map(lambda w: np.full_like(w, 1e30), NET)
    for size in (1, 3):
        monkeypatch.setattr(fitting, "_group_size", lambda *_, size=size: size)
        results = poolcnn.train_many([dead, NET, huge], *bars(64), key=KEY, steps=4)
        assert [history.failure for _, history in results] == ["died", None, "diverged"]


def test_a_race_gives_its_finalists_all_the_steps():
    assert racing.plan(60, 1000, finalists=2) == [(60, 100), (15, 200), (5, 700)]
    assert racing.plan(3, 1000, finalists=3) == [(3, 1000)]


def test_a_failed_fit_is_never_returned():
    images, labels = bars(32)
    with pytest.raises(TrainingError, match="same output"):
        poolcnn.train(NET, np.ones_like(images), labels, key=KEY, steps=5)
    with pytest.raises(TrainingError, match="diverged"):
        poolcnn.train(NET, images, labels, key=KEY, steps=5, learning_rate=1e30)


@pytest.mark.parametrize(
    ("targets", "settings", "message"),
    [
        (np.zeros(7), {}, r"shape of the outputs, \(8,\)"),
        (np.full(8, np.nan), {}, "finite"),
        (np.full(8, 4), {"loss": "logistic"}, r"\[0, 1\]"),
        (np.zeros(8), {"loss": "hinge"}, "loss must be one of"),
        (np.zeros(8), {"steps": 0}, "steps must be"),
    ],
)
def test_bad_input_is_explained(targets, settings, message):
    with pytest.raises(ValueError, match=message):
        poolcnn.train(NET, bars(8)[0], targets, key=KEY, **settings)


def test_working_ahead_keeps_the_order_and_stays_one_ahead():
    started = []
    results = one_ahead(lambda item: started.append(item) or -item, range(5))
    for item, result in zip(range(5), results, strict=True):
        assert result == -item
        assert len(started) <= item + 2


def test_an_interrupt_stops_the_other_threads():
    steps_taken = []

    def work(index):
        if index == 0:
            raise KeyboardInterrupt
        poolcnn.train(NET, *bars(32), key=KEY, steps=10**5, progress=steps_taken.append)

    with pytest.raises(KeyboardInterrupt):
        in_threads(work, range(2), n_jobs=2)
    assert max(steps_taken, default=0) < 0.5


def test_worker_threads_keep_the_default_device():
    with jax.default_device(device := jax.devices("cpu")[0]):
        assert in_threads(lambda _: jax.default_device.value, [0, 1], n_jobs=2) == [device] * 2


def test_a_loop_of_your_own_can_change_the_weights_between_steps():
    images, labels = poolcnn.datasets.shapes(16, seed=0)
    model = poolcnn.PoolCNN.for_level("max-pool", 2, channels=2, image_shape=(31, 31))
    state = poolcnn.training.start(model.random_network(0), images)

    def clipped(weights):
        return jax.tree.map(lambda w: w.clip(-0.01, 0.01), weights)

    changed = jax.jit(lambda state: state.with_weights(clipped(state.weights)))(state)
    leaves = (jax.tree.leaves(each) for each in (changed.weights, clipped(state.weights)))
    for ours, expected in zip(*leaves, strict=True):
        np.testing.assert_array_equal(ours, expected)
    assert np.isfinite(poolcnn.training.step(changed, images, labels)[1])
