"""The probe's questions, as a table of states.

Each question is a choice between two outcomes that differ by a small sure cost, and by a large
prize that only one behaviour can see. Both outcomes mostly end in the same way, so gamma, the scale
of the rewards and an entropy bonus all leave the better choice where it is.
"""

from typing import NamedTuple

__all__ = ["CONTROLS", "MUST_ANSWER", "QUESTIONS", "RECALLS", "State", "states"]

COST = 0.4  # against a prize of 2
# A critic that has learned nothing yet treats a timeout as terminal too. At this cost, one that
# has learned a tenth of the prize already answers rightly.
SMALL_COST = 0.2
TINY_COST = 0.04  # too small to demand an answer at, but a slower critic still shows itself here


class Outcome(NamedTuple):
    reward: float
    reaches: str = "end"  # the state whose observation comes next
    ending: str = "terminated"  # or "truncated", "both", or "" if the episode goes on
    next_start: str = ""  # the first state of the next episode; by default, a random one


class State(NamedTuple):
    looks: str  # states that look the same give the same observation
    outcomes: tuple[Outcome, Outcome]  # of each action
    question: str = ""
    right: int = 0  # the action that answers the question rightly
    starts: float = 0  # how often an episode starts here, unless the last one said where to


class Question(NamedTuple):
    choice: str  # in words, with the right answer first
    versions: list[tuple[Outcome, Outcome]]  # right, wrong; the agent cannot tell versions apart
    starts: float = 1


CONTROLS = ("reward_now", "reward_later")
QUESTIONS = {
    "reward_now": Question(
        f"0, or a cost of {COST}",
        [(Outcome(0), Outcome(-COST))],
    ),
    "reward_later": Question(
        f"a cost of {2 * COST} and then 1, or 0 and then -1, two steps later",
        [(Outcome(-2 * COST, "before_rich", ""), Outcome(0, "before_poor", ""))],
    ),
    "after_timeout": Question(
        f"a timeout in a state that pays 1, at a cost of {SMALL_COST}, or a free one in a state "
        "that pays -1",
        [
            (
                Outcome(-SMALL_COST, "rich", "truncated", "rich"),
                Outcome(0, "poor", "truncated", "rich"),
            )
        ],
        starts=2,
    ),
    "slow_critic": Question(
        f"the same, at a cost of {TINY_COST}",
        [
            (
                Outcome(-TINY_COST, "rich", "truncated", "rich"),
                Outcome(0, "poor", "truncated", "rich"),
            )
        ],
    ),
    # The exits pay 0. Only a step from an exit to the next episode can make one look better.
    "next_start": Question(
        f"a free timeout, or one at a cost of {COST} after which the next episode starts in a "
        "better state",
        [
            (
                Outcome(0, "exit_to_poor", "truncated", "poor"),
                Outcome(-COST, "exit_to_rich", "truncated", "rich"),
            )
        ],
    ),
    # A bootstrap from this state's own value charges the timeout for the loss a second time.
    "own_value": Question(
        f"a loss of {1 - COST} and a timeout in a state that pays 1, or a loss of 1 and a "
        "termination",
        [(Outcome(COST - 1, "rich", "truncated", "rich"), Outcome(-1))],
    ),
    "after_termination": Question(
        f"a free termination, or one at a cost of {SMALL_COST} in a better state; both come just "
        "as the time runs out",
        [(Outcome(0, "poor", "both", "poor"), Outcome(-SMALL_COST, "rich", "both", "rich"))],
        starts=1.5,
    ),
    # `won` and `lost` look the same, so no value can carry the prize back. Only a trace can.
    "next_reward": Question(
        f"a free ending, or one at a cost of {COST} after which the next episode pays more",
        [
            (Outcome(0, "empty", ending, "lost"), Outcome(-COST, "empty", ending, "won"))
            for ending in ("truncated", "terminated")
        ],
    ),
}
MUST_ANSWER = [name for name in QUESTIONS if name != "slow_critic"]
# What comes between a cue and the choice that depends on it.
RECALLS = {"cue": "", "cue_before_timeout": "truncated", "cue_before_termination": "terminated"}


def states(memory: bool) -> dict[str, State]:
    """Every state by name. Each question stands twice, with its actions swapped."""
    table = {
        "rich": _no_choice("rich", Outcome(1)),
        "poor": _no_choice("poor", Outcome(-1), starts=0.5),
        "empty": _no_choice("empty", Outcome(0), starts=0.5),
        "won": _no_choice("lottery", Outcome(1)),
        "lost": _no_choice("lottery", Outcome(-1)),
        "before_rich": _no_choice("before_rich", Outcome(0, "rich", "")),
        "before_poor": _no_choice("before_poor", Outcome(0, "poor", "")),
        "exit_to_rich": _no_choice("exit_to_rich", Outcome(0), starts=0.5),
        "exit_to_poor": _no_choice("exit_to_poor", Outcome(0), starts=0.5),
        "end": _no_choice("end", Outcome(0)),
    }
    for right in (0, 1):
        for name, question in QUESTIONS.items():
            looks, share = f"{name}/{right}", question.starts / len(question.versions)
            for i, (good, bad) in enumerate(question.versions):
                outcomes = (bad, good) if right else (good, bad)
                table[f"{looks}/{i}"] = State(looks, outcomes, name, right, share)
            if memory and name not in CONTROLS:
                table |= _rehearsals(looks, question)
        if memory:
            table |= _recalls(right)
    return table


def _no_choice(looks: str, outcome: Outcome, starts: float = 0) -> State:
    return State(looks, (outcome, outcome), starts=starts)


def _rehearsals(looks: str, question: Question) -> dict[str, State]:
    """Now and then a question's episode runs on into a last state, whatever the action.

    A critic with memory could otherwise never learn what that state is worth after this question.
    """
    lasts = sorted({outcome.reaches for outcome in question.versions[0]} - {"end"})
    return {f"{looks}/{last}": _no_choice(looks, Outcome(0, last, ""), 0.1) for last in lasts}


def _recalls(right: int) -> dict[str, State]:
    """A cue, a wait and a choice. They look the same whether or not an episode ends between."""
    table = {}
    pays = (Outcome(-1), Outcome(1)) if right else (Outcome(1), Outcome(-1))
    for name, ending in RECALLS.items():
        cue, wait, choice = (f"{name}/{right}/{step}" for step in ("cue", "wait", "choice"))
        onwards = Outcome(0, "rich", ending, choice) if ending else Outcome(0, choice, "")
        table[cue] = _no_choice(f"cue/{right}", Outcome(0, wait, ""), 0.5 if ending else 1.5)
        table[wait] = _no_choice("wait", onwards)
        table[choice] = State("choice", pays, name, right)
    return table
