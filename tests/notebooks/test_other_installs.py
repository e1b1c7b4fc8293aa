"""With only the extra `learn`, and without what Windows lacks."""

import os
import signal
import sys

import nbformat
import pytest
import zmq

from rl_details.answers.own_runs import HOW_TO_START
from rl_details.reproduce import kernel
from rl_details.reproduce.command import reproduce
from rl_details.results import Results
from rl_details.results.locations import project_files
from tests.notebooks.cells import only_your_runs

ONLY_LEARN = """
import sys
from importlib.machinery import PathFinder
class WithoutStudy(PathFinder):
    @classmethod
    def find_spec(cls, name, *arguments):
        if name not in ["torch", "mujoco", "pydantic", "joblib", "papermill", "tqdm"]:
            return super().find_spec(name, *arguments)
sys.meta_path[sys.meta_path.index(PathFinder)] = WithoutStudy
"""
UNDRAWN = """
from rl_details.sheet import Sheet
Sheet.png = lambda *_, **__: b""  # nbval draws them, and it is the slow part
"""
# Each Python process reads this as it starts, so it holds in the kernel and in its workers.
LIKE_WINDOWS = """
import os, pathlib, signal
del os.killpg, signal.SIGHUP
os.getppid = lambda parent=os.getppid(): parent  # it goes on naming a parent that has died
read_text = pathlib.Path.read_text
def without_proc(path, *arguments, **options):
    if str(path).startswith("/proc"):
        raise FileNotFoundError(path)
    return read_text(path, *arguments, **options)
pathlib.Path.read_text = without_proc
"""


@pytest.mark.parametrize("name", ["timeouts", "recurrent_state"])
def test_with_only_learn_run_all_passes_and_training_says_what_to_install(name, open_notebook):
    with open_notebook(name) as live:
        shown = live.run(ONLY_LEARN, UNDRAWN, *live.cells)
        assert not shown.error
        assert shown.text.count('pip install ".[study]"') == 1
        assert shown.text.strip().endswith(HOW_TO_START)
        for line in ["profile = 'quick'", "changes = {'max_grad_norm': None}"]:
            (message,) = live.your_runs(line).error
            assert 'pip install ".[study]"' in message


def test_reproduce_trains_on_workers_without_what_windows_lacks(tmp_path, monkeypatch):
    quick_start = (project_files() / "tests/data/quick_start/sitecustomize.py").read_text()
    (tmp_path / "sitecustomize.py").write_text(quick_start + LIKE_WINDOWS)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *sys.path]))
    monkeypatch.setattr(zmq, "has", lambda feature: feature != "ipc")
    monkeypatch.delattr(signal, "SIGHUP")
    with kernel.client_options() as options:
        assert options["config"].KernelManager == {"transport": "tcp", "ip": "127.0.0.1"}
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notebooks").mkdir()
    nbformat.write(only_your_runs("timeouts"), "notebooks/02_timeouts.ipynb")
    reproduce("timeouts", "smoke", "reacher_bootstrap,reacher_terminal", out="out", workers="2")
    results = Results.load("out/data/timeouts")
    assert results.summary.score.notna().all()
    assert "family" not in results.manifest["arms"]["reacher_terminal"]["cpu"]
