"""The faults that the checks can name: what each is, and how to fix it."""

from typing import NamedTuple

__all__ = ["FAULTS", "UNRECOGNISED", "Fault"]

UNRECOGNISED = "unrecognised"


class Fault(NamedTuple):
    what: str
    fix: str


FAULTS = {
    "timeout_as_terminal": Fault(
        "A time limit is treated as the end of the task, so the future counts for nothing.",
        "Bootstrap unless `terminated` is set; `truncated` only cuts the trace.",
    ),
    "bootstrap_from_reset": Fault(
        "A timeout is bootstrapped from the first observation of the next episode.",
        "Keep the observation that came before the reset, and bootstrap from its value.",
    ),
    "bootstrap_after_termination": Fault(
        "A step that ended the task is still credited with a future.",
        "Use a next value of 0 wherever the task ended, whatever other flag is set.",
    ),
    "trace_crosses_episodes": Fault(
        "Advantages from the next episode flow back into this one.",
        "Cut the lambda trace wherever `terminated` or `truncated` is set.",
    ),
    "filler_step_trained": Fault(
        "The step that only resets an environment is kept as if it were a transition.",
        "Mask the step after each ending, or build the environments with AutoresetMode.SAME_STEP.",
    ),
    "return_survives_truncation": Fault(
        "The discounted sum behind the scale runs on through a timeout.",
        "Clear the sum after a step that is `terminated` or `truncated`.",
    ),
    "return_cleared_early": Fault(
        "The discounted sum behind the scale is cleared before an episode's last reward is added.",
        "Add the reward, update the statistics, and only then clear the sum.",
    ),
    "rtg_excludes_current": Fault(
        "Each return-to-go leaves out its own step's reward, which acting includes.",
        "Sum from step t, so that the first return-to-go is the episode's whole return.",
    ),
    "rtg_scale_mismatch": Fault(
        "Training divides returns by another constant than acting does.",
        "Scale in one function, and call it from both training and acting.",
    ),
    "chunk_state_zeroed": Fault(
        "A chunk that begins in the middle of an episode starts from a blank memory.",
        "Start each chunk from the state that was stored for its first step.",
    ),
    "state_crosses_episodes": Fault(
        "The memory of one episode is carried into the next.",
        "Zero the state on every episode's first step, inside a chunk too.",
    ),
    "wis_drops_ended_episodes": Fault(
        "Each step's weights are normalised over only the episodes that are still running.",
        "Keep an ended episode in the normaliser, with its last weight and a reward of 0.",
    ),
    "wis_overflow": Fault(
        "The product of probability ratios overflows or underflows on a long episode.",
        "Sum log ratios, and subtract each step's largest before exponentiating.",
    ),
    UNRECOGNISED: Fault(
        "A wrong result that matches no fault in the catalogue.",
        "Call the function on this input, and follow it to the first value that differs.",
    ),
}
