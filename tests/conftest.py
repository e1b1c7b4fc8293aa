import json
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RL_DETAILS_RUNS", str(tmp_path / "runs"))
    return tmp_path / "runs"


def pytest_generate_tests(metafunc):
    """A test marked ``peers("gae")`` runs once per ``case`` of peer libraries' outputs."""
    if marker := metafunc.definition.get_closest_marker("peers"):
        path = Path(__file__).parent / "data" / f"{marker.args[0]}.json"
        cases = json.loads(path.read_text())["cases"]
        metafunc.parametrize("case", cases, ids=[case["name"] for case in cases])


def pytest_collection_modifyitems(items):
    """The longest test starts first, so that no core waits for it at the end."""
    items.sort(key=lambda item: item.path.name != "test_reproduce.py")
