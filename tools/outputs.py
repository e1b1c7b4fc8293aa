"""`make outputs`: run the notebooks in place, to store the outputs that nbval compares."""

from pathlib import Path

import nbformat
import typer
from nbclient import NotebookClient

from rl_details.reproduce import kernel
from rl_details.reproduce.notebooks import find_notebooks, remove_widgets
from rl_details.results.names import known


def store_outputs(path: Path) -> None:
    """Keep nothing that depends on the machine or the time."""
    notebook = nbformat.read(path, as_version=4)
    with kernel.client_options() as options:
        NotebookClient(notebook, record_timing=False, **options).execute()
    remove_widgets(notebook)
    notebook.metadata = {
        "kernelspec": notebook.metadata.kernelspec,
        "language_info": {"name": "python"},
    }
    nbformat.write(notebook, path)


def main(study: str = "") -> None:
    notebooks = find_notebooks()
    for name in [known("study", study, notebooks)] if study else notebooks:
        store_outputs(notebooks[name])


if __name__ == "__main__":
    typer.run(main)
