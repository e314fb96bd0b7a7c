"""What `bayesd.jit` relies on in Numba, beyond what its manual promises."""

import importlib.util
import sys

import numba

from bayesd.jit import cache_folder


def load(path, monkeypatch):
    spec = importlib.util.spec_from_file_location("kernels", path)
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "kernels", module)
    spec.loader.exec_module(module)
    return module


def test_code_is_cached_where_it_was_declared_and_an_edit_next_door_discards_it(tmp_path, monkeypatch):
    """Numba must read its cache folder when a function is decorated, not when it is compiled."""
    monkeypatch.setenv("BAYESD_CACHE_DIR", str(tmp_path / "cache"))
    source, before = tmp_path / "kernels.py", numba.config.CACHE_DIR
    source.write_text("from bayesd.jit import jit\n\n@jit()\ndef twice(x):\n    return 2 * x\n")
    assert load(source, monkeypatch).twice(2) == 4
    assert list(cache_folder(tmp_path).rglob("*.nbc"))
    assert before == numba.config.CACHE_DIR

    (tmp_path / "callee.py").write_text("edited = True")
    twice = load(source, monkeypatch).twice
    assert twice(2) == 4
    assert not twice.stats.cache_hits
