"""`run`, which opens a study's published runs even where the learners are not installed."""

from collections.abc import Mapping
from typing import Any

from rl_details import extras
from rl_details.errors import brief_errors
from rl_details.results import Results
from rl_details.results.names import known
from rl_details.results.published import published
from rl_details.results.rejudging import judged_anew
from rl_details.runs import notebook_parameters


def run(
    study: str,
    profile: str = "quick",
    *,
    changes: Mapping[str, Any] | None = None,
    **parameters: Any,
) -> Results:
    """Train a study's arms, or take them from the cache, and compare them.

    Every argument is checked before anything trains.

    Args:
        study: The name of its notebook without the number, such as ``"timeouts"``.
        profile: How much to train: ``"smoke"``, ``"quick"`` or ``"full"``. Under ``"published"``,
            parameters that change no run give the published results, and others train as
            ``"quick"`` does.
        changes: More parameters, as a dict.
        parameters: ``arms``, ``seeds``, ``margin``, ``failed``, ``workers``, ``scheduler``,
            ``runs``, or any field of the learner's config. ``seeds`` is a count, a list or a range.
    """
    with brief_errors():
        injected = notebook_parameters.not_passed_on(passed=parameters)
        parameters = _with_changes(parameters, changes) | injected
        if extras.missing("study"):
            given = notebook_parameters.those_set(parameters)
            if profile != "published" or given.keys() - {"arms", "margin"}:
                raise RuntimeError(extras.how_to_install("study", "Making runs of your own"))
            return judged_anew(published(study), **given) if given else published(study)

        from rl_details.runs import choosing
        from rl_details.studies.catalog import STUDIES

        plan = STUDIES[known("study", study, STUDIES)]
        return choosing.choose(plan, **{"profile": profile, **parameters}).results()


def _with_changes(parameters: dict[str, Any], changes: Any) -> dict[str, Any]:
    if changes is None:
        return parameters
    if not isinstance(changes, Mapping) or not all(isinstance(name, str) for name in changes):
        raise ValueError(f'changes must be a dict, such as {{"gamma": 0.9}}, and not {changes!r}')
    for name in changes:
        if parameters.get(name) is not None:
            raise ValueError(f"{name} is set twice: by itself, and in changes")
    return parameters | dict(changes)
