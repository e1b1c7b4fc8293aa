"""The comparisons that the overview shows, and the advice that goes with each study."""

from typing import NamedTuple


class Detail(NamedTuple):
    label: str
    arm: str  # the one that has the detail
    baseline: str
    unit: str
    metric: str = "score"


class Topic(NamedTuple):
    title: str
    when_it_matters: str
    what_to_do: str
    details: list[Detail]  # the first that was run stands for the study


WALKER, CHEETAH = "Walker2d return", "HalfCheetah return"
LONG, SHORT = f"{WALKER} over 1000 steps", f"{WALKER} over 200 steps"
MISS, ERROR = "miss of the target", "error of the estimate"

SCALING = [
    Detail("Scaling rewards at every step", "per_step", "none", WALKER),
    Detail("Scaling rewards once a batch", "batch_past", "none", WALKER),
    Detail("Scaling, with gradients clipped apart", "per_step_apart", "none_apart", WALKER),
    Detail("Clipping apart, without scaling", "none_apart", "none", WALKER),
    Detail("Scaling, under a value clip", "per_step_value_clip", "none_value_clip", WALKER),
    Detail("Scaling by the past sum, not the future", "batch_past", "batch_future", WALKER),
    Detail("Scaling in A2C", "a2c_per_step", "a2c_none", WALKER),
    Detail("Scaling on Hopper", "hopper_per_step", "hopper_none", "Hopper return"),
    Detail("Scaling on HalfCheetah", "cheetah_per_step", "cheetah_none", CHEETAH),
]
TIMEOUTS = [
    Detail("Bootstrapping timeouts, limit 1000", "bootstrap", "terminal", WALKER),
    *(
        Detail(f"Bootstrapping {label}", f"bootstrap_{n}", f"terminal_{n}", LONG, "eval_1000")
        for n, label in [
            (200, "timeouts, limit 200"),
            (100, "timeouts, limit 100"),
            (1000, "at limit 1000, half the training"),
        ]
    ),
    Detail("Bootstrapping on HalfCheetah", "bootstrap_cheetah", "terminal_cheetah", CHEETAH),
    Detail(
        "Observing the time left, limit 200", "time_aware_200", "terminal_200", SHORT, "eval_200"
    ),
]

TOPICS = {
    "reward_scaling": Topic(
        "Reward scaling",
        "Above all with a value clip; without one, perhaps with a shared gradient clip",
        "Divide by the running deviation of the past discounted sum",
        SCALING,
    ),
    "timeouts": Topic(
        "Timeouts",
        "Many episodes end at a limit that is not part of the task",
        "Bootstrap from the true last observation",
        TIMEOUTS,
    ),
    "returns_to_go": Topic(
        "Returns-to-go",
        "One reward is a large part of the return",
        "Count the current reward, in training and in acting",
        [
            Detail("Aligned returns-to-go, Walker2d", "aligned", "shifted", MISS),
            Detail("Aligned returns-to-go, 4-step chain", "chain_aligned", "chain_shifted", MISS),
        ],
    ),
    "recurrent_state": Topic(
        "Recurrent state",
        "Chunks are short beside the memory that the task needs",
        "Start each chunk from its stored state, and test that the first ratio is 1",
        [
            Detail(
                f"Stored LSTM state, chunks of {n}", f"stored_{n}", f"zeroed_{n}", "CartPole return"
            )
            for n in (2, 4, 8, 20)
        ],
    ),
    "off_policy": Topic(
        "Off-policy estimates",
        "Episode length depends on the actions",
        "Keep an ended episode's last weight in the normaliser",
        [
            Detail("Keeping ended episodes in WIS", "wis", "wis_rllib", ERROR),
            Detail("WIS over ordinary sampling", "wis", "ordinary", ERROR),
        ],
    ),
}
