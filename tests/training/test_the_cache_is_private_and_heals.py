import os
import zlib

import imagecodecs
import jax
import pytest

from poolcnn import cache

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")


@pytest.fixture
def settings(tmp_path, monkeypatch):
    updates = {}
    monkeypatch.setattr(cache, "user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(type(jax.config), "jax_compilation_cache_dir", None)
    monkeypatch.setattr(jax.config, "update", updates.__setitem__)
    return updates


def test_a_new_folder_is_closed_to_others(settings, tmp_path):
    cache.enable_compilation_cache()
    assert settings["jax_compilation_cache_dir"] == str(tmp_path / "programs")
    assert (tmp_path / "programs").stat().st_mode & 0o777 == 0o700


def test_a_folder_that_others_can_write_to_is_not_used(settings, tmp_path):
    (tmp_path / "programs").mkdir()
    (tmp_path / "programs").chmod(0o777)
    cache.enable_compilation_cache()
    assert "jax_compilation_cache_dir" not in settings


@pytest.mark.parametrize("compress", [zlib.compress, imagecodecs.zstd_encode])
@pytest.mark.parametrize("length", [0, 100])
def test_an_entry_that_was_cut_short_is_removed(settings, tmp_path, compress, length):
    cache.enable_compilation_cache()
    whole, cut = (tmp_path / "programs" / f"jit_{name}-cache" for name in ("whole", "cut"))
    for entry in (whole, cut):
        entry.write_bytes(compress(bytes(range(256))))
    cache.enable_compilation_cache()
    os.truncate(cut, length)
    cache.enable_compilation_cache()
    assert (whole.exists(), cut.exists()) == (True, False)


def test_an_entry_of_another_format_is_kept(settings, tmp_path):
    cache.enable_compilation_cache()
    (tmp_path / "programs/jit_new-cache").write_bytes(b"a later format")
    cache.enable_compilation_cache()
    assert (tmp_path / "programs/jit_new-cache").exists()


def test_nothing_uses_the_private_modules_of_jax(request):
    root = request.config.rootpath
    files = [*(root / "poolcnn").rglob("*.py"), *(root / "theory").rglob("*.py")]
    assert files
    assert [file for file in files if "jax._src" in file.read_text("utf-8")] == []
