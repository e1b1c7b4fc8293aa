"""The fixture `open_notebook`, which gives a notebook in a live kernel."""

from contextlib import contextmanager
from dataclasses import dataclass, field

import nbformat
import pytest
from jupyter_client import KernelManager

from rl_details.reproduce import kernel
from rl_details.results.locations import project_files


@dataclass
class Shown:
    text: str = ""  # printed, or displayed
    stderr: str = ""
    error: list[str] = field(default_factory=list)
    pictures: list[str] = field(default_factory=list)


class Live:
    """A notebook in one kernel, whose cells can be edited and run again."""

    def __init__(self, name, manager, client):
        (path,) = project_files().glob(f"notebooks/??_{name}.ipynb")
        cells = nbformat.read(path, as_version=4).cells
        self.cells = [cell.source for cell in cells if cell.cell_type == "code"]
        self.manager, self.client = manager, client

    def index(self, words):
        return next(i for i, cell in enumerate(self.cells) if words in cell)

    def run(self, *sources, stop_at=None):
        """As Run All does, up to the first error. ``stop_at`` presses Stop once it is printed."""
        shown = Shown()

        def watch(message):
            nonlocal stop_at
            content = message["content"]
            if message["msg_type"] == "stream" and content["name"] == "stderr":
                shown.stderr += content["text"]
            elif message["msg_type"] == "stream":
                shown.text += content["text"]
            elif "data" in content and message["msg_type"] in ("display_data", "execute_result"):
                shown.text += content["data"]["text/plain"] + "\n"
                shown.pictures += filter(None, [content["data"].get("image/png")])
            shown.error += content.get("traceback", [])
            if stop_at and stop_at in shown.text:
                stop_at = self.manager.interrupt_kernel()

        for source in sources:
            reply = self.client.execute_interactive(
                source, output_hook=watch, timeout=600, stop_on_error=False
            )
            if reply["content"]["status"] != "ok":
                break
        return shown

    def first_parts(self):
        return self.run(*self.cells[:-3])

    def your_runs(self, added="", deleted="", **options):
        """The last part, with lines added to its parameters or one deleted."""
        unset, parameters, trains = self.cells[-3:]
        kept = [line for line in parameters.splitlines() if line.split(" = ")[0] != deleted]
        return self.run(unset, "\n".join([*kept, added]), trains, **options)

    def value(self, expression):
        return self.run(f"print({expression})").text.strip()


@pytest.fixture(scope="session")
def open_notebook(tmp_path_factory):
    @contextmanager
    def opened(name):
        with kernel.client_options() as options, pytest.MonkeyPatch.context() as patch:
            patch.setenv("RL_DETAILS_RUNS", str(tmp_path_factory.mktemp("runs")))
            manager = KernelManager(config=options["config"])
            manager.start_kernel()
            client = manager.client()
            try:
                client.start_channels()
                client.wait_for_ready(timeout=300)
                yield Live(name, manager, client)
            finally:
                client.stop_channels()
                manager.shutdown_kernel(now=True)

    return opened
