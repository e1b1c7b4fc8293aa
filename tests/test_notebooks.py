"""Every notebook trains from an empty cache, and nbval has something to check in each."""

import re
import shutil
import subprocess
import sys

import nbformat
import papermill
import pytest

from rl_details.publishing import kernel
from rl_details.publishing.reproduce import reproduce
from rl_details.runs.paths import PACKAGE
from rl_details.studies import Results
from rl_details.studies.catalog import STUDIES, notebooks


def test_every_notebook_trains_at_the_smoke_profile(tmp_path):
    out = tmp_path / "my {results}"
    page = reproduce(profile="smoke", out=str(out), workers="1").read_text()
    for name, study in STUDIES.items():
        results = Results.load(out / "data" / name)
        assert results.arms == list(study.arms)
        assert len(results.comparisons) == len(study.comparisons)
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
