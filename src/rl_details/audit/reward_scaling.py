"""The check of reward scaling."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, product

import numpy as np

from rl_details.audit.calling import input_notes, prepare
from rl_details.audit.catalogue import UNRECOGNISED
from rl_details.audit.diagnosis import RIGHT, Choices, Model, Prediction, Table, diagnose
from rl_details.audit.endings import BOTH_FLAGS, ENDINGS, RUNNING, kinds, scatter, to_flags
from rl_details.audit.misfits import explains_misfits
from rl_details.audit.report import Report
from rl_details.audit.rollouts import example, first_env
from rl_details.audit.trials import Case, Function, name_of, run_case
from rl_details.core.checks import BoolArray, FloatArray, IntArray

LARGEST_EPSILON, SMALLEST_CLIP, SLACK = 1e-2, 1.0, 1e-3
VARIANTS = ("per_step", "batch_past", "batch_future")
FITS_NONE = f"It fits none of {', '.join(VARIANTS)}. Expected values are those of {VARIANTS[0]}."
OTHER_SHARING = "The environments {} their statistics. If on purpose, pass shared_statistics={}."
# The commonest first, since the first of several that fit is the one reported.
PRIOR_COUNTS = [1e-4, 0.0, *(d / 10**e for e in range(5) for d in range(1, 10)), 10.0]
CONSTANTS: Choices = {"ddof": {0: RIGHT, 1: RIGHT}, "prior": dict.fromkeys(PRIOR_COUNTS, RIGHT)}

# When a tracked sum is cleared at an ending: (before adding its reward, after updating statistics).
AFTER, EARLY, TWICE, NEVER = (False, True), (True, False), (True, True), (False, False)
CLEARED = {AFTER: RIGHT, EARLY: "return_cleared_early", TWICE: "return_cleared_early"}
CLEARINGS: Choices = {
    "terminated": CLEARED | {NEVER: "return_never_cleared"},
    "truncated": CLEARED | {NEVER: "return_survives_truncation"},
    "both_is_timeout": {False: RIGHT, True: RIGHT},
}


@explains_misfits({"one_env": True})
def check_reward_scaler(
    fn: Function, *, shared_statistics: bool = True, one_env: bool = False
) -> Report:
    """Audit ``fn(rewards, terminated, truncated, gamma) -> [time, env]``.

    Each call must start from fresh statistics. It passes as ``per_step``, ``batch_past`` or
    ``batch_future``, and the report's ``variant`` says which. ``shared_statistics=False`` says
    that each environment has its own, and ``one_env=True`` that arrays are ``[time]``.
    """
    name, cases = name_of(fn), [first_env(case) if one_env else case for case in _cases()]
    fn = prepare(fn, example(cases))
    trials = [run_case(fn, case, case.inputs["rewards"].shape) for case in cases]
    sizes = [np.abs(t.actual).max() for t in trials if t.actual is not None and not t.problem]
    clip = float(max(sizes)) if sizes and max(sizes) >= SMALLEST_CLIP else np.inf
    sharing = {shared_statistics: RIGHT, not shared_statistics: UNRECOGNISED}
    choices: Choices = {"shared": sharing, "variant": dict.fromkeys(VARIANTS, RIGHT), **CONSTANTS}
    model = Model(partial(_scaled, clip=clip), choices | CLEARINGS, BOTH_FLAGS)
    any_right = model.fixed({"terminated": AFTER, "truncated": AFTER, "both_is_timeout": False})

    # First the variant, where no episode ends; then the clearing; then the constants again.
    rich = [trial for trial in trials if trial.case.rich]
    calm = [t for t in rich if not any(t.case.inputs[flag].any() for flag in BOTH_FLAGS[0])]
    short = [trial for trial in trials if trial.case.inputs["rewards"].size < 99]
    fit = any_right.best_fit(calm)
    variant, note = None, FITS_NONE
    if sum(model.fixed(fit).agrees(trial).any() for trial in calm) >= 3:  # fewer can be luck
        fit = model.fixed({k: fit[k] for k in choices}).best_fit(short)
        fit = model.fixed({k: fit[k] for k in fit if k not in CONSTANTS}).best_fit(short)
        variant = fit["variant"]
        note = f"Compared with {variant}, with {describe_constants(fit)}."
    else:
        fit = model.right().best_fit(calm)
    model = model.fixed({k: fit[k] for k in ("variant", *CONSTANTS)})

    findings = diagnose(trials, model)
    if findings and findings[-1].fault == UNRECOGNISED:
        # Show a result that neither the named faults nor any kind of right scaler would give.
        usable = [trial for trial in trials if not trial.problem]
        wrong = (t for t in usable if not (model.agrees(t).any() or any_right.agrees(t).any()))
        findings[-1:] = diagnose(list(islice(wrong, 1)), model.right()) or findings[-1:]
        if fit["shared"] != shared_statistics:
            hint = OTHER_SHARING.format("share" if fit["shared"] else "do not share", fit["shared"])
            findings[-1] = replace(findings[-1], detail=findings[-1].detail or hint)
    notes = (note, *input_notes(fn, example(cases)))
    return Report("reward_scaler", name, len(trials), tuple(findings), notes, variant)


def describe_constants(fit: Table) -> str:
    prior = f"a prior count near {fit['prior']:g}" if fit["prior"] > 1e-4 else "a negligible prior"
    return f"{prior} and a variance that divides by {'n - 1' if fit['ddof'] else 'n'}"


def _scaled(
    how: Table, rewards: FloatArray, gamma: float, clip: float, **flags: BoolArray
) -> Prediction:
    """From plain sums of powers. Until the last line, arrays are [time, env, hypothesis]."""
    shape, steps = rewards.shape, len(rewards)
    rewards, endings = rewards.reshape(steps, -1, 1), kinds(**flags).reshape(steps, -1)
    at_both = np.where(how["both_is_timeout"][:, None], how["truncated"], how["terminated"])
    cleared = np.array([np.zeros_like(at_both), how["terminated"], how["truncated"], at_both])
    keep_before, keep_after = np.moveaxis(~cleared[endings], -1, 0)
    past, future = np.tile(rewards, (2, 1, 1, len(at_both)))
    for t in range(1, steps):
        past[t] += gamma * keep_after[t - 1] * keep_before[t] * past[t - 1]
        future[-t - 1] += gamma * keep_after[-t - 1] * keep_before[-t - 1] * future[-t]
    sums = np.where(how["variant"] == "batch_future", future, past)
    powers = np.stack([np.ones_like(sums), sums, sums * sums]).cumsum(axis=1)
    powers = np.where(how["shared"], powers.sum(axis=2, keepdims=True), powers)
    n, total, squares = np.where(how["variant"] == "per_step", powers, powers[:, -1:])

    prior, weight = how["prior"], n + how["prior"]
    variance = (prior + squares - total**2 / weight) / np.maximum(weight - how["ddof"], 1)
    variance = np.maximum(variance, 0) + 1e-8
    scaled = rewards / np.sqrt(variance)
    # Leave room for an epsilon inside or outside the root, and for a prior variance of 0 or 1.
    unknown = (LARGEST_EPSILON + prior / weight) / variance + LARGEST_EPSILON / np.sqrt(variance)
    # Until the sums differ there is no spread to measure, and right scalers disagree.
    no_spread = squares - total**2 / n <= 1e-2 * squares
    tolerance = np.where(no_spread, np.inf, np.abs(scaled) * (SLACK + unknown) + 1e-9)
    both = scaled.clip(-clip, clip), tolerance
    return Prediction(*(np.moveaxis(each, -1, 0).reshape(-1, *shape) for each in both))


def _cases() -> Iterator[Case]:
    """Rewards are mostly in the hundreds, where no usual epsilon changes the result."""

    def case(rewards: FloatArray, endings: IntArray, gamma: float, rich: bool = False) -> Case:
        return Case({"rewards": rewards, **to_flags(endings), "gamma": gamma}, rich)

    by_hand = np.array([[100.0], [200.0], [-300.0]])
    for steps in (2, 3):
        yield case(by_hand[:steps], np.full((steps, 1), RUNNING), 0.5)
        for kind, step in product(ENDINGS, range(steps)):
            yield case(by_hand[:steps], kind * (np.arange(steps)[:, None] == step), 0.5)
    yield case(np.array([[100.0, -300.0]]), np.full((1, 2), RUNNING), 0.5)
    yield case(np.array([[100.0, -300.0], [0.0, 200.0]]), np.full((2, 2), RUNNING), 0.5)

    rng = np.random.default_rng(0)
    mixes = [[RUNNING], *([kind] for kind in ENDINGS), ENDINGS]
    for shape, mix in product([(8, 1), (9, 3)], mixes):
        for gamma, mean in [(0.9, 200), (1.0, -100), (0.0, 0)]:
            rewards = rng.normal(mean, 300, shape).round()
            yield case(rewards, scatter(rng, shape, mix), gamma, rich=True)
    # A scaler with one of the usual gammas typed in still shows its variant.
    for gamma, shape in product([0.99, 0.95], [(5, 2), (9, 3), (20, 4)]):
        yield case(rng.normal(100, 300, shape).round(), np.full(shape, RUNNING), gamma, rich=True)
    yield case(rng.normal(0, 300, (4, 4)).round(), scatter(rng, (4, 4), ENDINGS, 1.0), 0.9)
    yield case(rng.normal(0, 0.3, (8, 6)).round(2), scatter(rng, (8, 6), [RUNNING]), 0.5, True)
    rewards = rng.normal(0, 100, (80, 4)).round()
    yield case(rewards, scatter(rng, (80, 4), ENDINGS, 0.02), 0.99, rich=True)
    for outlier in (1e5, -1e5):  # far enough out to meet a clip at 10
        spiked = rewards.copy()
        spiked[-1, 0] = outlier
        yield case(spiked, scatter(rng, (80, 4), ENDINGS[:1], 0.02), 0.5, rich=True)
