"""Patterns such as ``logs/{arm}/{task}/seed{seed}``, for paths and for the names of columns."""

import re

from rl_details.tabular.errors import UnclearError

FIELDS = ("arm", "task", "seed")
FIELD = re.compile(r"\{(\w*)\}")
ENV_ID = r"(?<![A-Za-z0-9])[A-Z][a-z][A-Za-z0-9]*-v\d+(?!\d)"  # as Gymnasium's are written
USUAL = {"seed": r"(?<!\d)\d+(?!\d)", "task": ENV_ID}
SUFFIX = r"(\.monitor)?\.(csv|tsv|txt|parquet|pq|npy|npz)(\.gz)?$"


def fields(pattern: str) -> list[str]:
    found = FIELD.findall(pattern)
    if unknown := [name for name in found if name not in FIELDS]:
        raise ValueError(
            f"A pattern takes {{arm}}, {{task}} and {{seed}}, and * for anything else; not "
            f"{{{unknown[0]}}}, as in {pattern}"
        )
    return found


def as_glob(pattern: str) -> str:
    return re.sub(r"(\*?\{\w*\}\*?)+", "*", pattern)


def labels(pattern: str, name: str, is_path: bool) -> dict[str, str] | None:
    """What each field stands for in ``name``, or None if that does not match.

    A seed is a number and a task is like ``Hopper-v4`` wherever that fits. A name that can still be
    split in two ways is refused.
    """
    anything = "[^/]" if is_path else "."
    for usual in [USUAL, {"seed": USUAL["seed"]}, {"task": ENV_ID}, {}]:
        short, long = (
            re.fullmatch(_regex(pattern, anything, usual, lazy), name) for lazy in ("?", "")
        )
        if short and long and short.groupdict() != long.groupdict():
            raise UnclearError(
                f"{pattern} fits {name} in two ways: as {short.groupdict()} and as "
                f"{long.groupdict()}. Spell out more of the name in the pattern."
            )
        if short:
            return short.groupdict()
    return None


def _regex(pattern: str, anything: str, usual: dict[str, str], lazy: str) -> str:
    wildcards = {"**/": f"(?:.*{lazy}/)?", "**": f".*{lazy}", "*": f"{anything}*{lazy}", "?": "."}
    parts, seen = [], set()
    for token in re.split(r"(\{\w*\}|\*\*/?|\*|\?|\[[\w-]+\])", pattern):
        if field := FIELD.fullmatch(token):
            name = field[1]
            own = usual.get(name, f"{anything}+{lazy}")
            parts.append(f"(?P={name})" if name in seen else f"(?P<{name}>{own})")
            seen.add(name)
        elif re.fullmatch(r"\[[\w-]+\]", token):
            parts.append(token)
        else:
            parts.append(wildcards.get(token, re.escape(token)))
    return "".join(parts)
