"""What each arm ran on, scored and logged."""

from collections.abc import Collection, Sequence

import numpy as np

from rl_details import stats
from rl_details.answers.sentences import metric_name
from rl_details.answers.text import Text, literal, number, table
from rl_details.results import Results


def task(results: Results, arms: Collection[str] = ()) -> str:
    """The environments of these arms, as far as they ran."""
    held = [arm for arm in arms or results.arms if arm in results.arms]
    return " and ".join(dict.fromkeys(literal(results.config(arm)["env_id"]) for arm in held))


def arms_table(results: Results, arms: Collection[str] = (), metric: str = "score") -> Text:
    rows = []
    for arm in [arm for arm in arms or results.arms if arm in results.arms]:
        scores = results.scores(arm, metric)
        real = scores.dropna()
        spread = [real.mean(), real.std(), stats.iqm(real) if len(real) else np.nan]
        rows.append([f"`{arm}`", len(scores), *map(number, [*spread, real.min(), real.max()])])
    header = ["Arm", "Seeds", f"Mean {metric_name(metric)}", "SD", "IQM", "Lowest", "Highest"]
    return table(header, rows)


def late_means(results: Results, series: dict[str, str], arms: Sequence[str] = ()) -> Text:
    """Logged series, averaged over the seeds and the last tenth of the run."""
    rows = []
    for arm in [arm for arm in arms or results.arms if arm in results.arms]:
        curves = results.curves[results.curves.arm == arm]
        late = curves[curves.step > 0.9 * curves.step.max()]
        rows.append([f"`{arm}`", *(number(late[name].mean()) for name in series)])
    return table(["Last tenth of the run", *series.values()], rows)
