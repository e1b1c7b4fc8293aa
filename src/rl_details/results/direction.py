"""Whether a score's name says that more of it is better."""

import re

GOOD = {
    *["return", "returns", "ret", "reward", "rewards", "rew"],
    *["score", "scores", "success", "successes"],
}
BAD = {"loss", "losses"}
# These may follow the word that says what is measured, as in `ep_rew_mean` and `success_rate`.
AVERAGES = {"mean", "avg", "average", "median", "rate", "sum", "total", "min", "max", "final"}
# With one of these it is something else, as in `std_reward` and `steps_to_success`.
OTHERS = {
    *["std", "stddev", "sd", "var", "variance", "error", "gap", "range", "count", "num"],
    *["to", "until", "neg", "negative", "cost", "penalty", "regret", "risk"],
}


def direction(name: str) -> bool | None:
    """True for a return, reward, score or success rate; False for a loss; otherwise None."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|\(.*?\)", " ", name)  # AverageEpRet; Return (raw)
    words = [word for word in re.findall(r"[a-z]+", spaced.lower()) if word not in AVERAGES]
    if not words or OTHERS.intersection(words):
        return None
    if words[-1] in BAD:
        return False
    return True if words[-1] in GOOD and not BAD.intersection(words) else None
