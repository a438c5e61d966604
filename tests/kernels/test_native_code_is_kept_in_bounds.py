from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import poolcnn
from poolcnn.kernels.cutting import cut
from poolcnn.kernels.geometry import Axis
from poolcnn.kernels.native import plans, store, xla
from poolcnn.kernels.native.code import Code
from poolcnn.kernels.native.plans import Plan
from theory import reference

MODEL = poolcnn.PoolCNN.for_level("max-pool", 2, channels=4, image_shape=(9, 9))


@pytest.fixture(autouse=True)
def _on_a_cpu():
    with jax.default_device(jax.devices("cpu")[0]):
        yield


def program(images):
    return jax.jit(lambda net, x: net(x)).lower(MODEL.random_network(0), images)


def test_a_plan_may_reach_the_ends_of_its_buffers_and_no_further():
    plan = Plan.of([0, 6], [(3, [7, -3]), (7, [1, 0])]).vectorized(1, lanes=4)
    plan.check([21, 7])
    for sizes in ([20, 7], [21, 6]):
        with pytest.raises(AssertionError, match="nothing has been run"):
            plan.check(sizes)
    with pytest.raises(AssertionError, match="nothing has been run"):
        Plan.of([5], [(3, [-3])]).check([9])


def test_a_wrong_geometry_is_stopped_before_it_runs(monkeypatch):
    right = Axis.runs
    monkeypatch.setattr(Axis, "runs", lambda *a: right(*a)._replace(taps=right(*a).taps + 1))
    with pytest.raises(AssertionError, match="nothing has been run"):
        program(np.zeros((19, 9, 9), np.float32))


def test_corners_outside_the_images_read_nothing_else():
    images = np.ones((16, 6, 6, 1), np.float32)
    corners = np.resize(np.array([-(10**6), 10**6, 2**31 - 1, 3], np.int32), (2, 16))
    assert_array_equal(cut(images, (4, 4), tuple(corners)), 1)


@pytest.fixture
def state_version(tmp_path, monkeypatch):
    """Makes jaxlib seem to have another version of XLA's call interface."""
    monkeypatch.setattr(jax.ffi, "include_dir", lambda: tmp_path)
    monkeypatch.setattr(xla, "interface_version", xla.interface_version.__wrapped__)
    (tmp_path / "xla/ffi/api").mkdir(parents=True)
    return lambda major, minor: (tmp_path / "xla/ffi/api/c_api.h").write_text(
        f"#define XLA_FFI_API_MAJOR {major}\n#define XLA_FFI_API_MINOR {minor}\n"
    )


def test_a_later_minor_version_of_the_interface_is_accepted(state_version):
    state_version(0, 41)
    assert xla.interface_version() == 41


def test_a_missing_header_is_reported(state_version):
    with pytest.warns(UserWarning, match=r"kernels are unavailable.*c_api\.h"):
        assert xla.interface_version() is None


def test_a_cpu_runs_the_native_kernels():
    assert "custom_call @poolcnn" in program(np.zeros((22, 9, 9), np.float32)).as_text()


def test_another_major_version_takes_the_portable_path_with_a_warning(state_version):
    images = np.random.default_rng(0).random((23, 9, 9), np.float32)
    state_version(1, 5)
    with pytest.warns(UserWarning, match=r"kernels are unavailable.*version 1\.5"):
        lowered, net = program(images), MODEL.random_network(0)
    assert "custom_call" not in lowered.as_text()
    expected = reference.forward(*net.to_layers(), images)
    assert_allclose(lowered.compile()(net, images), expected, atol=1e-6)


def test_programs_that_share_the_threads_keep_their_results_apart(monkeypatch):
    monkeypatch.setattr(plans, "TASK_WORK", 16)
    images = np.random.default_rng(0).normal(size=(4, 17, 9, 9)).astype(np.float32)
    gradient = jax.jit(jax.grad(lambda net, x: net(x).sum()))

    def flat(index):
        return np.concatenate(
            jax.tree.leaves(gradient(MODEL.random_network(1), images[index % 4])), None
        )

    alone = [flat(index) for index in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(flat, range(200))), alone * 50)
    assert len({each.tobytes() for each in alone}) == 4


def test_nan_is_not_hidden_by_a_relu_or_a_maximum():
    images = np.zeros((16, 9, 9), np.float32)
    images[3, 2, 2] = np.nan
    assert_array_equal(np.isnan(MODEL.random_network(0)(images)), np.arange(16) == 3)


def test_machine_code_is_kept_beside_jaxs_programs_and_checked(tmp_path, monkeypatch):
    written = []

    def write(module):
        written.append(module)
        Code(module, "nothing", 0).leave()

    monkeypatch.setattr(type(jax.config), "jax_compilation_cache_dir", str(tmp_path))
    first = store.machine_code("one", write)
    assert (store.machine_code("one", write), len(written)) == (first, 1)
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    assert (store.machine_code("one", write), len(written)) == (first, 2)
    monkeypatch.setattr(store, "description", lambda: "another processor")
    store.machine_code("one", write)
    assert len(written) == 3
