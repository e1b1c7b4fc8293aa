"""How often the interval of an off-policy estimate holds the true value, on the ridge task."""

import rl_details as rd
from rl_details.envs.mdp import ridge, ridge_policy

LOGS, EPISODES, GAMMA = 200, 100, 0.99


def main() -> None:
    task, behavior = ridge(), ridge_policy(0)
    print(f"{LOGS} logs of {EPISODES} episodes, played by ridge_policy(0), at gamma {GAMMA}")
    for distance in [0.2, 0.5, 0.8]:
        target = ridge_policy(distance)
        truth, held, warned = task.value(target, gamma=GAMMA), 0, 0
        for seed in range(LOGS):
            log = task.sample(behavior, target, EPISODES, seed=seed)
            low, high = rd.weighted_importance_interval(*log, gamma=GAMMA)
            held += low <= truth <= high
            warned += bool(rd.weighted_importance_sampling(*log, gamma=GAMMA).notice)
        print(f"  ridge_policy({distance}): held {held / LOGS:.1%}, warned {warned / LOGS:.1%}")


if __name__ == "__main__":
    main()
