"""Files that Stable-Baselines3 and TensorBoard have just written."""

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import A2C
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.monitor import Monitor, load_results
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.summary import Writer
from torch.utils.tensorboard import SummaryWriter

from rl_details.results.files import compare_files

TAG = "charts/episodic_return"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Two runs of four environments, each with every kind of log."""
    root = tmp_path_factory.mktemp("sb3")
    for seed in range(2):
        folder = str(root / f"seed_{seed}")
        model = A2C(
            "MlpPolicy", make_vec_env("CartPole-v1", 4, seed, monitor_dir=folder), seed=seed
        )
        model.set_logger(configure(folder, ["csv", "tensorboard"]))
        judge = make_vec_env("CartPole-v1", 1, seed)
        evaluate = EvalCallback(judge, eval_freq=100, n_eval_episodes=3, log_path=folder, verbose=0)
        model.learn(1200, evaluate, log_interval=3)
        model.logger.close()
    return root


def scores(pattern, **options):
    summary = compare_files({"a": pattern, "b": pattern}, **options).summary
    return summary[summary.arm == "a"]


def late(steps, values):
    return np.mean(np.array(values)[np.array(steps) > 0.9 * max(steps)])


def test_a_folder_of_monitor_files_is_one_run(trained):
    episodes = [load_results(trained / f"seed_{seed}") for seed in range(2)]
    expected = [late(own.l.cumsum(), own.r) for own in episodes]
    for pattern in [trained, trained / "seed_*", trained / "*" / "*.monitor.csv"]:
        found = scores(pattern)
        assert list(found.score) == pytest.approx(expected)
        assert list(found.steps) == [own.l.sum() for own in episodes]
        assert not found.note.str.contains("parallel").any()
    assert list(scores(trained / "seed_1").score) == pytest.approx(expected[1:])


def test_evaluation_episodes_are_not_seeds(trained):
    expected = [
        np.load(trained / f"seed_{s}/evaluations.npz")["results"][-1].mean() for s in (0, 1)
    ]
    assert list(scores(trained / "*" / "evaluations.npz").score) == pytest.approx(expected)
    assert list(scores(trained, score="results").score) == pytest.approx(expected)
    assert list(scores(trained, score="eval/mean_reward").score) == pytest.approx(expected)


def test_its_tag_and_its_column_are_found_unasked(trained):
    expected = []
    for seed in range(2):
        points = (
            EventAccumulator(str(trained / f"seed_{seed}")).Reload().Scalars("rollout/ep_rew_mean")
        )
        expected.append(late([p.step for p in points], [p.value for p in points]))
    for pattern in ["*/events.*", "*/progress.csv"]:
        assert list(scores(trained / pattern).score) == pytest.approx(expected)


def test_monitor_files_of_different_tasks_are_not_ranked(trained, tmp_path):
    with Monitor(gym.make("Pendulum-v1", max_episode_steps=1), str(tmp_path)) as env:
        env.reset(seed=0)
        env.step(np.zeros(1))
    with pytest.raises(ValueError, match="a has runs on CartPole-v1; b has runs on Pendulum-v1"):
        compare_files({"a": trained, "b": tmp_path})


def log(folder, steps, level, suffix=""):
    with SummaryWriter(folder, filename_suffix=suffix) as writer:
        writer.add_text("hyperparameters", TAG)
        for step in steps:
            writer.add_scalar(TAG, level, step)
            writer.add_scalar(TAG + "_std", -1, step)


def test_cleanrls_runs_have_their_task_and_seed_in_their_names(tmp_path):
    for task, seed in [("Hopper-v4", 7), ("Hopper-v4", 8), ("Ant-v4", 7), ("Ant-v4", 8)]:
        log(tmp_path / f"{task}__ppo__{seed}__170000000{seed}", range(10), seed)
    found = scores(tmp_path)
    assert list(found.task) == ["Ant-v4", "Ant-v4", "Hopper-v4", "Hopper-v4"]
    assert list(found.seed) == list(found.score) == [7, 8, 7, 8]


def test_tensorboards_own_writer_stores_tensors(tmp_path):
    writer = Writer(str(tmp_path / "run"))
    for step in range(1, 21):
        writer.add_scalar("mine", step / 2, step)
    writer.close()
    assert list(scores(tmp_path, score="mine").score) == [9.75]
    with pytest.raises(ValueError, match="name one with --score: mine"):
        scores(tmp_path)


def test_a_resumed_run_is_one_run_and_files_side_by_side_are_two(tmp_path):
    log(tmp_path / "resumed" / "run", range(96), 1, ".a")
    log(tmp_path / "resumed" / "run", range(80, 100), 2, ".b")
    (run,) = scores(tmp_path / "resumed").itertuples()
    assert (run.score, run.points) == (2, 100)
    assert "continued from step 80" in run.note
    for level in [1, 2]:
        log(tmp_path / "flat" / "run", range(100), level, f".{level}")
    assert list(scores(tmp_path / "flat" / "run").score) == [1, 2]
    assert "began more than once" in scores(tmp_path / "flat").note.item()


def test_a_damaged_event_file_is_named_and_its_bad_value_is_not_read(tmp_path):
    log(tmp_path, range(100), 3)
    (path,) = tmp_path.glob("events.*")
    whole = path.read_bytes()
    head, _, tail = whole.rpartition(np.float32(3).tobytes())
    for damaged in [whole[:-3], head + np.float32(1e9).tobytes() + tail]:
        path.write_bytes(damaged)
        (run,) = scores(tmp_path).itertuples()
        assert run.score == 3
        assert "cut short or damaged" in run.note
