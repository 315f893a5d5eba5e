"""Each way of running the kernels gives the same choices. Every case needs a process of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import multiarm as ma
from multiarm.jit.compiler import OVERRIDES

EVERY_POLICY = """
import multiarm as ma
from multiarm.policies.registry import catalogue
from tests.samples.saved_choices import OWN, play

for policy in [*(name for name, kind in catalogue().items() if not kind.contextual), *OWN.values()]:
    floor = "auto" if policy == "ucb1" else 0
    bandit = ma.Bandit(3, policy, seed=1, patience=2, floor=floor)
    bandit.choose_many(7)
    print(policy, play(bandit, 0, 100 if floor else 25, None), bandit.choose(among=[0, 2]))
    resumed = ma.Bandit.from_json(bandit.to_json(), policy)
    print([round(each, 5) for each in resumed.probabilities().values()])
    problem = ma.Bernoulli([0.3, 0.5, 0.6])
    for delay in (0, 2):
        print(ma.simulate(problem, {"it": policy}, 12, 2, delay=delay)["it"].pulls.tolist())
"""
ONE_POLICY = """
import multiarm as ma
print(ma.Bandit(3, "uniform", seed=1).choose_many(20))
"""
# Both kinds of kernel, as small as they come.
TWO_KERNELS = """
import ctypes
from multiarm.jit.compiler import callback, quick_kernel
from multiarm.numerics.streams import below, uniform
called = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 3)(callback(below, []))
print(called(2**31, 10), quick_kernel(uniform)(0) > 0.5)
"""
WATCHED = f"""
from numba.core import event
with event.install_recorder("numba:run_pass") as passes:
    exec({TWO_KERNELS!r})
print("compiled" if passes.buffer else "loaded")
"""


def run(code, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def here(code, capsys):
    exec(code, {})
    return capsys.readouterr().out


def test_python_alone_runs_every_policy_without_contexts(capsys):
    assert run(EVERY_POLICY, NUMBA_DISABLE_JIT=1) == here(EVERY_POLICY, capsys)


def test_with_the_compiler_off_a_hook_is_plain_python():
    code = """
import multiarm as ma
class Chatty(ma.Policy):
    def learn(self, run, arms, arm, reward):
        print(f"{arm.index} {arm.count:g} {reward:g} {len(arms)}")
ma.Bandit(3, Chatty()).update(1, 5)
"""
    assert run(code, NUMBA_DISABLE_JIT=1) == "1 1 5 3\n"


def test_an_untested_release_of_numba_is_used_through_its_public_api(tmp_path, capsys):
    later = "import numba, sys; numba.__version__ = '0.99.0'\n"
    check = "assert 'multiarm.jit.overrides' not in sys.modules"
    assert run(later + ONE_POLICY + check, NUMBA_CACHE_DIR=tmp_path) == here(ONE_POLICY, capsys)
    assert list(tmp_path.rglob("*.nbi"))


@pytest.mark.skipif(not OVERRIDES or sys.platform != "linux", reason="needs our cache, on Linux")
def test_the_cache_survives_damage_and_a_full_disk_and_needs_no_writing(tmp_path):
    folders = {"NUMBA_CACHE_DIR": tmp_path / "first", "XDG_CACHE_HOME": tmp_path / "second"}
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))\n"
    answer = "5 True\n"
    assert run(WATCHED, **folders) == answer + "compiled\n"
    assert run(full + WATCHED, **folders) == answer + "loaded\n"

    emptied, altered, *_ = files = sorted(tmp_path.rglob("*.nbc"))
    emptied.write_bytes(b"")
    content = bytearray(altered.read_bytes())
    content[len(content) // 2] ^= 1
    altered.write_bytes(content)
    assert run(full + WATCHED, **folders) == answer + "compiled\n"
    assert sorted(each for each in tmp_path.rglob("*") if each.is_file()) == files
    assert run(WATCHED, **folders) == answer + "compiled\n"

    (tmp_path / "first").chmod(0o555)  # as another account finds it
    assert run(WATCHED, **folders) == answer + "loaded\n"
    (tmp_path / "first").chmod(0o755)


def test_the_cache_is_used_follows_edits_to_callees_and_may_be_unwritable(tmp_path):
    package = tmp_path / "multiarm"
    shutil.copytree(Path(ma.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    code = """
import multiarm as ma
from multiarm.jit.compiler import callbacks
bandit = ma.Bandit(1, ma.UCB1())
bandit.update(0, 8)
print(bandit.values[0], all(each.cache_hits for each in callbacks))
"""
    copied = {"PYTHONPATH": tmp_path, "NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": tmp_path / "user"}
    assert (run(code, **copied), run(code, **copied)) == ("8.0 False\n", "8.0 True\n")
    callee = package / "policies" / "common.py"
    callee.write_text(callee.read_text().replace("surprise / arm.count", "surprise / 2"))
    assert run(code, **copied) == "4.0 False\n"

    # A file in each folder's place stops even root from writing.
    for folder in list(package.rglob("__pycache__")):
        shutil.rmtree(folder)
        folder.touch()
    homeless = copied | {"XDG_CACHE_HOME": callee, "HOME": callee}
    assert run(WATCHED, **homeless) == "5 True\ncompiled\n"
