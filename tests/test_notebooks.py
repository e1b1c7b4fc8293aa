"""Every notebook trains from an empty cache, and nbval has something to check in each."""

import re
import shutil
import subprocess
import sys

import nbformat
import papermill
import psutil
import pytest
from jupyter_client import KernelManager

from rl_details.publishing import kernel
from rl_details.publishing.reproduce import reproduce
from rl_details.runs.paths import PACKAGE, checkout
from rl_details.studies import Results
from rl_details.studies.catalog import STUDIES, notebooks


def test_every_notebook_trains_at_the_smoke_profile(tmp_path):
    out = tmp_path / "my {results}"
    page = reproduce(profile="smoke", out=str(out), workers="1").read_text()
    for name in STUDIES:
        study, results = STUDIES[name], Results.load(out / "data" / name)
        assert results.arms == list(study.arms)
        assert len(results.comparisons) == sum(not c.first_seed for c in study.comparisons)
        assert not results.summary.diverged.any()
        assert results.summary.score.notna().any()
        assert all((out / f"{name}_{figure}.png").exists() for figure in study.figures)
    assert all(f'<section id="{path.stem}">' in page for path in notebooks().values())
    assert "<math" in page
    assert not re.search(r'<script|<link|src="(?!data:)', page)


def test_plain_papermill_stops_at_a_misspelt_parameter():
    with (
        kernel.client_options() as options,
        pytest.raises(papermill.PapermillExecutionError, match="Did you mean 'total_steps'"),
    ):
        papermill.execute_notebook(notebooks()["timeouts"], None, {"total_step": 1e6}, **options)


@pytest.mark.parametrize(
    ("notebook", "module", "right", "broken"),
    [
        ("timeouts", "advantages", "~terminated if bootstrap_timeouts else ~ended", "~ended"),
        ("reward_scaling", "normalization", "np.sqrt(self.var + EPSILON)", "self.var + EPSILON"),
    ],
)
def test_nbval_fails_on_broken_math(notebook, module, right, broken, tmp_path, monkeypatch):
    """Only the by-hand cells run, and not the one that shows the source: numbers must catch it."""
    path = shutil.copytree(PACKAGE, tmp_path / "rl_details") / "core" / f"{module}.py"
    (tmp_path / "rl_details" / "bundled").symlink_to(checkout())
    assert right in path.read_text()
    path.write_text(path.read_text().replace(right, broken))
    book = nbformat.read(notebooks()[notebook], as_version=4)
    end = next(i for i, cell in enumerate(book.cells) if "## Where the truth" in cell.source)
    book.cells = [cell for cell in book.cells[:end] if "prose.source" not in cell.source]
    nbformat.write(book, tmp_path / "book.ipynb")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "book.ipynb"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "Cell outputs differ" in report
    assert "caused an exception" not in report


def test_stop_and_a_bad_parameter_read_well_in_a_kernel_with_two_workers():
    book = nbformat.read(notebooks()["recurrent_state"], as_version=4)
    declared, plan = book.cells[1].source, book.cells[2].source
    settings = "\nworkers = 2; seeds = 1; arms = 'stored_2,zeroed_2'; total_steps = 10**8"
    with kernel.client_options() as options:
        manager = KernelManager(config=options["config"])
        manager.start_kernel()
        client = manager.client()

        def run(source, stop_at=None):
            """What the cell prints, by stream, and the lines of its error."""
            shown = {"stdout": "", "stderr": "", "error": []}

            def watch(message):
                nonlocal stop_at
                content = message["content"]
                if message["msg_type"] == "stream":
                    shown[content["name"]] += content["text"]
                shown["error"] += content.get("traceback", [])
                if stop_at and stop_at in shown["stdout"] + shown["stderr"]:
                    stop_at = manager.interrupt_kernel()

            client.execute_interactive(source, output_hook=watch, timeout=600, stop_on_error=False)
            return shown

        try:
            client.start_channels()
            client.wait_for_ready(timeout=300)
            run(declared + "\ngamma = 2")
            assert run(plan)["error"] == [
                "Bad value 2 for gamma. Input should be less than or equal to 1."
            ]
            run(declared + settings)
            run(plan)
            stopped = run("plan.results()", stop_at=" left")
            assert stopped["error"] == [
                "Stopped. Progress is saved, and running it again resumes from there."
            ]
            assert ("on 2 workers" in stopped["stdout"], stopped["stderr"]) == (True, "")
            children = psutil.Process(manager.provisioner.pid).children()
            assert not [one for one in children if "LokyProcess" in " ".join(one.cmdline())]
            resumed = run("plan.results()", stop_at="Resuming")
            assert re.search(r"Resuming 1 of them at step [1-9]", resumed["stdout"])
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)
