"""Notebook 08 is the readable twin of the learner that made the results."""

import gymnasium as gym
import nbformat
import numpy as np
import pytest
import torch

from rl_details import audit
from rl_details.learners import ppo
from rl_details.learners.base import Stream, one_thread, random_stream
from rl_details.studies.catalog import notebooks

BOOK = nbformat.read(notebooks()["ppo_in_one_page"], as_version=4)
PARAMETERS, *DEFINITIONS, LOOP, _ = [c.source for c in BOOK.cells if c.cell_type == "code"]
SMALL = {"total_steps": 256, "rollout_steps": 64, "epochs": 3, "minibatches": 4}


@pytest.fixture(autouse=True)
def leave_torch_as_it_was():
    with one_thread(), torch.random.fork_rng(devices=[]):
        yield


def page(edit=("", ""), **parameters):
    """The notebook's variables, just before its loop."""
    names = {}
    exec(PARAMETERS, names)
    names |= parameters
    exec("\n".join(DEFINITIONS).replace(*edit), names)
    return names


class SameStart(gym.Wrapper):
    """So that it does not matter how each learner seeds its episodes."""

    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=0)


def test_the_pages_settings_are_the_learners_defaults():
    names = {}
    exec(PARAMETERS, names)
    shared = names.keys() - {"__builtins__", "env_id", "total_steps", "seed"}
    assert {n: names[n] for n in shared} == {n: getattr(ppo.Config(), n) for n in shared}


@pytest.mark.parametrize("task", ["Walker2d-v4", "CartPole-v1"])
def test_an_update_of_the_page_equals_the_fast_learners(task, monkeypatch):
    """From the same weights and random draws, through playing, judging and learning."""
    spec = gym.envs.registration.EnvSpec("Twin-v0", lambda: SameStart(gym.make(task).unwrapped))
    spec.max_episode_steps = 18
    monkeypatch.setitem(gym.registry, "Twin-v0", spec)
    config = ppo.Config(env_id="Twin-v0", learning_rate=3e-3, **SMALL)
    fast, names = ppo.Training(config, [0], {}), page(env_id="Twin-v0", learning_rate=3e-3, **SMALL)
    tensors = [tensor[0] for tensor in fast.network.actor.detached + fast.network.critic.detached]
    for plain, own in zip(names["weights"], tensors, strict=True):
        plain.data.copy_(own.reshape(plain.shape))
    before = torch.nn.utils.parameters_to_vector(names["weights"])

    names["rng"] = random_stream(0, Stream.UPDATE)
    draws = fast.collector.distribution.noise(names["rng"], (64, 4, names["n_outputs"]))
    noise = iter(torch.tensor(draws))
    monkeypatch.setattr(
        torch.distributions.Normal, "sample", lambda d, _: d.loc + d.scale * next(noise)
    )
    monkeypatch.setattr(
        torch.distributions.Categorical, "sample", lambda d: (d.logits + next(noise)).argmax(-1)
    )
    exec(LOOP, names)
    fast.advance()

    assert names["terminated"].any()
    assert (names["truncated"] & ~names["terminated"]).any()
    after = torch.nn.utils.parameters_to_vector(names["weights"])
    assert (after - before).abs().max() > 0.01
    expected = np.concatenate([tensor.ravel() for tensor in tensors])
    assert after.detach().numpy() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("endings", "faults"),
    [("terminated, truncated", []), ("terminated | truncated, truncated", ["timeout_as_terminal"])],
)
def test_the_page_passes_the_probe_until_it_is_broken_as_it_suggests(endings, faults):
    edit = "endings = terminated, truncated", f"endings = {endings}"
    report = audit.probe(lambda env_id: exec(LOOP, page(edit, env_id=env_id)))
    assert (list(report.faults), report.undecided) == (faults, False)
