"""Tianshou 2: have the critic predict scaled returns."""

from tianshou.algorithm import PPO
from tianshou.algorithm.modelfree.reinforce import ProbabilisticActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from torch.nn import Module


def make_ppo(policy: ProbabilisticActorPolicy, critic: Module) -> PPO:
    return PPO(
        policy=policy,
        critic=critic,
        optim=AdamOptimizerFactory(lr=3e-4),
        return_scaling=True,  # the logged returns stay raw
    )
