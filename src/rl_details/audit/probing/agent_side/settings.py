"""What the session wrote for the agent's side to read."""

import json
from pathlib import Path

FOLDER = Path(__file__).parents[1]
SETTINGS = json.loads((FOLDER / "probe.json").read_text(encoding="utf-8"))
