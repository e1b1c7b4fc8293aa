"""The config tables of docs/api.md, from the fields and their docstrings.

python -m tools.config_tables
"""

import ast
import inspect
import re
from dataclasses import fields
from itertools import pairwise
from pathlib import Path

from rl_details.learners import a2c, base, decision_transformer, off_policy, ppo, recurrent_ppo
from rl_details.learners.on_policy_config import OnPolicyConfig

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
MARKED = re.compile(r"(<!-- fields: (\w+) -->\n).*?(?=<!-- end of fields -->)", re.S)

ON_POLICY = {"PPO": ppo.Config, "A2C": a2c.Config, "Recurrent PPO": recurrent_ppo.Config}
TRANSFORMER = decision_transformer.Config
# For each table: the class that explains its fields, and the classes whose defaults it shows.
TABLES: dict[str, tuple[type, dict[str, type]]] = {
    "every": (base.Config, ON_POLICY | {"Decision Transformer": TRANSFORMER}),
    "on_policy": (OnPolicyConfig, dict(ON_POLICY)),
    "ppo": (ppo.Config, {"Default": ppo.Config}),
    "recurrent_ppo": (recurrent_ppo.Config, {"Default": recurrent_ppo.Config}),
    "off_policy": (off_policy.Config, {"Default": off_policy.Config}),
    "decision_transformer": (TRANSFORMER, {"Default": TRANSFORMER}),
}


def meanings(kind: type) -> dict[str, str]:
    """The docstring under each field that a class declares, on one line."""
    (definition,) = ast.parse(inspect.getsource(kind)).body
    found = {}
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(ast.Constant(str(text))):
                found[name] = " ".join(text.split())
    return found


def table(kind: type, columns: dict[str, type]) -> str:
    """A default that equals the first column's is left empty."""
    defaults = [{one.name: one.default for one in fields(config)} for config in columns.values()]
    rows = [["Field", *columns, "Meaning"], ["---"] * (len(columns) + 2)]
    for name, meaning in meanings(kind).items():
        first, *others = (f"`{own[name]}`" for own in defaults)
        rows.append([f"`{name}`", first, *("" if one == first else one for one in others), meaning])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def refreshed() -> str:
    """The page, with its tables as the code has them now."""
    page = PAGE.read_text(encoding="utf-8")
    return MARKED.sub(lambda found: found[1] + table(*TABLES[found[2]]), page)


if __name__ == "__main__":
    PAGE.write_text(refreshed(), encoding="utf-8")
