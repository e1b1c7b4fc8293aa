"""What a config's runs are computed by, and whether a stored one can stand for a fresh one.

There are two rules. A user's code is trained afresh unless its config labels it with a version.
And whoever wrote the code, a run is stored under a short sample of what that code computes.
"""

import pkgutil
from dataclasses import dataclass
from importlib import import_module

from rl_details.core.checks import FloatArray
from rl_details.envs import authorship
from rl_details.learners.base import Config, Training
from rl_details.learners.running import declares, makes_own_envs
from rl_details.runs import identity, sample, shared_state
from rl_details.runs.environment import Environment


@dataclass(frozen=True, eq=False)
class Recipe:
    software: dict[str, str]  # the libraries' versions, and digests of the code around them
    sample: FloatArray
    doubt: str  # why a stored run might not be the one that would be trained now, if it might
    resumes: bool  # whether a run goes on exactly from a checkpoint
    shared: str = ""  # a variable that every run changes and may read, if there is one
    repeats: bool = True  # whether a seed gives the same run each time


def of(config: Config, kind: type[Training], env: Environment, our_code: dict[str, str]) -> Recipe:
    """Find the recipe of ``config``, as trained by ``kind`` on ``env`` in this process.

    ``our_code`` is what `our_code_now` gave.
    """
    patches = authorship.users(our_code)
    classes = [*type(config).__mro__, *kind.__mro__]
    users_code = [one.__qualname__ for one in classes if not authorship.is_known(one)] + patches
    knows_env = env.known and not makes_own_envs(config)

    if knows_env and not users_code:
        numbers: FloatArray | None = sample.take(config, kind)
    else:
        numbers = sample.take_of_users_code(config, kind)
    shared = "" if knows_env else shared_state.changed_by_a_run(config, kind, classes + env.code)
    repeats = numbers is not None
    if not repeats and knows_env:
        raise ValueError(
            "The learner gives one seed two different runs, so a seed's run may depend on those "
            "before it. Keep its state on self, and not in a class attribute or a global variable. "
            "Draw random numbers from the seed, or from the global generators, which are seeded."
        )
    if not repeats and shared:  # an environment may be random, but not remember other runs
        raise ValueError(
            f"On {config.env_id} one seed gives two different runs, and a run changes {shared}, "
            "which all runs share. So an arm's score would depend on which arms trained before "
            "it. Keep that state on self, and draw any random numbers from self.np_random."
        )
    if numbers is None:
        numbers = sample.NONE

    doubt = ""
    if users_code and config.version is None:
        doubt = _afresh(f"your learner's code ({', '.join(users_code)})", "version")
    elif not env.known and config.env_version is None:
        doubt = _afresh(config.env_id, "env_version")
    can_replay = knows_env or config.independent_episodes
    saves_its_state = declares(kind, config, "saves_its_state") and not patches
    software = identity.software() | {
        "learner's code": identity.digest([*users_code, str(sorted(our_code.items()))]),
        "environment's code": env.description,
    }
    resumes = not doubt and can_replay and saves_its_state
    return Recipe(software, numbers, doubt, resumes, shared, repeats)


def our_code_now() -> dict[str, str]:
    """Fingerprint the modules that our learners are made of, even those not imported yet."""
    modules = []
    for name in ["core", "envs", "learners"]:
        package = import_module(f"rl_details.{name}")
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if found.name != "rl_details.envs.pong":  # it loads the emulator, and is a task's own
                modules.append(import_module(found.name))
    return authorship.contents(modules)


def _afresh(what: str, field: str) -> str:
    return (
        f"we cannot tell when {what} changes. To cache them, set the config's {field} to any "
        "label, and change that whenever the code or its data changes"
    )
