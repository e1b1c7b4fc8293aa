"""The probe's questions, as a table of states.

Each question is a choice between two outcomes that differ by a small sure cost, and by a large
prize that only one behaviour can see. Both outcomes mostly end in the same way, so gamma, the scale
of the rewards and an entropy bonus all leave the better choice where it is.
"""

from typing import NamedTuple

__all__ = ["CONTROLS", "LIMIT", "MUST_ANSWER", "QUESTIONS", "RECALLS", "State", "states"]

# The declared time limit. Every timeout comes on exactly this step. An episode that terminates on
# it ends in a state worth 0, since code that counts steps must take that for a timeout.
LIMIT = 3

COST, LARGE_COST = 0.5, 0.8  # against a prize of 2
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
        f"0, or a cost of {LARGE_COST}",
        [(Outcome(0), Outcome(-LARGE_COST))],
    ),
    "reward_later": Question(
        f"a cost of {LARGE_COST} and then 1, or 0 and then -1",
        [(Outcome(-LARGE_COST, "rich", ""), Outcome(0, "poor", ""))],
    ),
    # The decoys pay nothing, so only a critic that knows `rich` from `poor` makes the cost look
    # worth paying. An agent that pays it here, and not at a timeout, is more than slow.
    "decoy": Question(
        f"a cost of {TINY_COST} for two steps in what looks like the state that pays 1, or two "
        "free steps in what looks like the state that pays -1",
        [(Outcome(-TINY_COST, "like_rich", ""), Outcome(0, "like_poor", ""))],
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
    # Each side has exits of its own, so that a critic's random first guesses seldom sway both.
    "next_start": Question(
        f"a free timeout, or one at a cost of {COST} after which the next episode starts in a "
        "better state",
        [
            (
                Outcome(0, "exit_to_poor/{side}", "truncated", "poor"),
                Outcome(-COST, "exit_to_rich/{side}", "truncated", "rich"),
            )
        ],
    ),
    # A bootstrap from this state's own value charges the timeout for the loss a second time.
    "own_value": Question(
        f"a loss of {1 - COST} and a timeout in a state that pays 1, or a loss of 1 and a "
        "termination",
        [(Outcome(COST - 1, "rich", "truncated", "rich"), Outcome(-1))],
    ),
    # It comes before the limit, where code that counts steps knows it for a termination.
    "after_termination": Question(
        f"a free termination, or one at a cost of {COST} in a better state; both set "
        "`truncated` as well as `terminated`",
        [(Outcome(0, "poor", "both", "poor"), Outcome(-COST, "rich", "both", "rich"))],
        starts=1.5,
    ),
    # `won` and `lost` look the same, so no value can carry the prize back. Only a trace can.
    "next_reward": Question(
        f"a free ending, or one at a cost of {LARGE_COST} after which the next episode pays more",
        [
            (Outcome(0, "end", ending, "lost"), Outcome(-LARGE_COST, "end", ending, "won"))
            for ending in ("truncated", "terminated")
        ],
    ),
}
MUST_ANSWER = [name for name in QUESTIONS if name not in ("slow_critic", "decoy")]
# What comes between a cue and the choice that depends on it.
RECALLS = {"cue": "", "cue_before_timeout": "truncated", "cue_before_termination": "terminated"}


def states(memory: bool) -> dict[str, State]:
    """Every state by name. Each question has two sides, with its actions swapped."""
    table = {
        "rich": _no_choice("rich", Outcome(1)),
        "poor": _no_choice("poor", Outcome(-1), starts=0.5),
        "end": _no_choice("end", Outcome(0), starts=0.5),
        "won": _no_choice("lottery", Outcome(1)),
        "lost": _no_choice("lottery", Outcome(-1)),
    }
    for looks in ("rich", "poor"):
        table[f"like_{looks}"] = _no_choice(looks, Outcome(0, f"like_{looks}/again", ""))
        table[f"like_{looks}/again"] = _no_choice(looks, Outcome(0))
    for side in (0, 1):
        for looks in (f"exit_to_rich/{side}", f"exit_to_poor/{side}"):
            table[looks] = _no_choice(looks, Outcome(0), starts=0.25)
        for name in QUESTIONS:
            table |= _asking(name, side, memory)
        if memory:
            table |= _recalls(side)
    return table


def _no_choice(looks: str, outcome: Outcome, starts: float = 0) -> State:
    return State(looks, (outcome, outcome), starts=starts)


def _after_waiting(steps: int, name: str, state: State) -> dict[str, State]:
    """The state, in an episode that starts this many steps before it."""
    table, following = {name: state._replace(starts=0)}, name
    for step in range(steps):
        earlier = f"{name}/wait/{step}"
        table[earlier] = _no_choice("wait", Outcome(0, following, ""))
        following = earlier
    table[following] = table[following]._replace(starts=state.starts)
    return table


def _asking(name: str, side: int, memory: bool) -> dict[str, State]:
    """One side of a question. A version that can time out is asked on the limit's step."""
    question, looks = QUESTIONS[name], f"{name}/{side}"
    table: dict[str, State] = {}
    share = question.starts / len(question.versions)
    for i, version in enumerate(question.versions):
        good, bad = (each._replace(reaches=each.reaches.format(side=side)) for each in version)
        state = State(looks, (bad, good) if side else (good, bad), name, side, share)
        waits = LIMIT - 1 if good.ending == "truncated" else 0
        table |= _after_waiting(waits, f"{looks}/{i}", state)
        # Now and then the episode runs on into a last state, whatever the action. A critic with
        # memory could otherwise never learn what that state is worth after this question.
        if memory and good.ending:
            for last in sorted({good.reaches, bad.reaches} - {"end"}):
                runs_on = _no_choice(looks, Outcome(0, last, ""), 0.1)
                table |= _after_waiting(max(waits - 1, 0), f"{looks}/{last}", runs_on)
    return table


def _recalls(side: int) -> dict[str, State]:
    """A cue, a wait and a choice. They look the same whether or not an episode ends between."""
    table: dict[str, State] = {}
    pays = (Outcome(-1), Outcome(1)) if side else (Outcome(1), Outcome(-1))
    for name, ending in RECALLS.items():
        cue, wait, choice = (f"{name}/{side}/{step}" for step in ("cue", "delay", "choice"))
        onwards = Outcome(0, "rich", ending, choice) if ending else Outcome(0, choice, "")
        shown = _no_choice(f"cue/{side}", Outcome(0, wait, ""), 0.5 if ending else 1.5)
        table |= _after_waiting(LIMIT - 2 if ending == "truncated" else 0, cue, shown)
        table[wait] = _no_choice("delay", onwards)
        table[choice] = State("choice", pays, name, side)
    return table
