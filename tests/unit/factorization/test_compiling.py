"""The kernels in fresh processes: other processors, and the cache on disk."""

import itertools
import os
import platform
import shutil
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from llvmlite.binding import get_host_cpu_features

import shared
from shared.factorization import factorize
from tests.unit.factorization.oracle import random_matrix

ROOT = Path(shared.__file__).parents[1]
SETTINGS = {"factors": 20, "alpha": 5, "regularization": 1, "iterations": 4}
SCORES = f"""
import sys
from shared.factorization import factorize
from tests.unit.factorization.oracle import random_matrix
rows, columns = factorize(random_matrix(70, 50, 0.2), **{SETTINGS})
assert "implicit" not in sys.modules
print(*(rows @ columns.T).ravel())
"""
CACHE_HITS = """
from shared.factorization.native.als_kernels import rotation_kernel
print(len(rotation_kernel(16).stats.cache_hits))
"""


def run(script, folder, **environment):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=folder, env=inherited | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [float(word) for word in done.stdout.split()]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")
@pytest.mark.parametrize(("name", "features"), [("haswell", "+avx2,+fma"), ("x86-64", "")])
def test_processors_without_avx512_agree(name, features):
    if features and not get_host_cpu_features()["avx2"]:
        pytest.skip("needs AVX2")
    rows, columns = factorize(random_matrix(70, 50, 0.2), **SETTINGS)
    scores = run(SCORES, ROOT, NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=features)
    np.testing.assert_allclose(scores, (rows @ columns.T).ravel(), atol=1e-3)


@pytest.fixture
def installed(tmp_path):
    """A copy of the package beside which nothing can be cached, even by root."""
    shutil.copytree(ROOT / "shared", tmp_path / "shared", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "shared/factorization/native/__pycache__").touch()
    return tmp_path


def test_a_read_only_package_uses_the_users_cache_until_the_intrinsics_change(installed):
    home = {"HOME": str(installed), "XDG_CACHE_HOME": str(installed / "cache")}
    assert [run(CACHE_HITS, installed, **home) for _ in range(2)] == [[0], [1]]
    with (installed / "shared/factorization/native/simd.py").open("a") as source:
        source.write("# A new release.\n")
    assert run(CACHE_HITS, installed, **home) == [0]


def test_it_compiles_with_nowhere_to_cache(installed):
    assert run(CACHE_HITS, installed, HOME=os.devnull, XDG_CACHE_HOME=os.devnull) == [0]


CACHED_FUNCTION = """
from shared.runtime.jit import cached_njit
@cached_njit()
def double(number):
    return 2 * number
"""


def test_a_cache_file_cut_short_is_compiled_again_and_mended(tmp_path, monkeypatch):
    (tmp_path / "doubling.py").write_text(CACHED_FUNCTION)

    def result_and_hits():
        module = types.ModuleType("doubling")
        exec(compile(CACHED_FUNCTION, tmp_path / "doubling.py", "exec"), vars(module))
        monkeypatch.setitem(sys.modules, "doubling", module)
        return module.double(21), len(module.double.stats.cache_hits)

    assert [result_and_hits(), result_and_hits()] == [(42, 0), (42, 1)]
    for pattern, share in itertools.product(["*.nbi", "*.nbc"], [0, 0.5]):
        (path,) = tmp_path.rglob(pattern)
        os.truncate(path, int(path.stat().st_size * share))
        assert [result_and_hits(), result_and_hits()] == [(42, 0), (42, 1)]
