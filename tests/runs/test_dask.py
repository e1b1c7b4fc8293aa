"""A real scheduler and real workers, on loopback."""

import json
import os
import shutil
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from distributed import Client

from rl_details.learners import ppo
from rl_details.results.locations import PACKAGE
from rl_details.runs import sample, worker
from rl_details.runs.cache import Entry
from rl_details.runs.pools import DaskPool
from rl_details.runs.recipe import Recipe

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def cluster(tmp_path):
    processes, about = [], tmp_path / "scheduler.json"

    def dask(*arguments, **env):
        folder = tmp_path / f"machine{len(processes)}"
        folder.mkdir()
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        processes.append(psutil.Popen(command, cwd=folder, env=os.environ | env))
        return processes[-1]

    def add_worker(**env):
        before = len(client.nthreads())
        process = dask("worker", address, "--nthreads", "1", "--no-nanny", **env)
        client.wait_for_workers(before + 1, timeout=120)
        return process

    try:
        scheduler = dask("scheduler", "--port", "0", "--scheduler-file", about)
        while not about.exists() or not about.read_text().endswith("}"):
            assert scheduler.poll() is None
            time.sleep(0.1)
        address = json.loads(about.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            yield address, add_worker, scheduler
    finally:
        for process in processes:
            if process.poll() is None:
                process.kill()
            process.wait()


def test_the_only_worker_dies_and_two_commands_share_the_next(cluster, command, uninterrupted):
    address, add_worker, _ = cluster
    doomed = add_worker()
    first = command(scheduler=address, out="first", cache="first_cache")
    second = command(scheduler=address, out="second", cache="second_cache")
    first.wait_for_checkpoints(2)
    second.wait_for_checkpoints(2)
    doomed.kill()
    while "has no workers" not in first.log.read_text():
        assert first.process.is_alive()
        time.sleep(0.1)
    add_worker()
    assert first.tables() == second.tables() == uninterrupted


def test_a_lost_scheduler_is_named_and_loses_nothing(cluster, command, uninterrupted):
    address, add_worker, scheduler = cluster
    add_worker()
    run = command(scheduler=address)
    run.wait_for_checkpoints(2)
    scheduler.kill()
    assert not run.succeeds()
    assert f"RuntimeError: Lost the Dask scheduler at {address}" in run.log.read_text()
    again = command()
    assert again.tables() == uninterrupted
    assert "Resuming" in again.log.read_text()


def test_another_clients_restart_is_named(cluster):
    address, _, _ = cluster
    with closing(DaskPool(address)) as pool, Client(address, set_as_default=False) as other:
        pool.submit(0, int)
        other.restart()
        with pytest.raises(RuntimeError, match="Another client restarted"):  # noqa: PT012
            while True:
                list(pool.finished())


def test_a_worker_with_other_code_is_refused(cluster, command, tmp_path):
    address, add_worker, _ = cluster
    copy = shutil.copytree(PACKAGE, tmp_path / "other" / "rl_details")
    path = copy / "core" / "advantages.py"
    path.write_text(path.read_text().replace("gamma * lam * ~ended", "gamma * lam"))
    add_worker(PYTHONPATH=f"{copy.parent}{os.pathsep}{os.environ['PYTHONPATH']}")
    run = command(scheduler=address)
    assert not run.succeeds()
    assert (
        "Refused a worker that would compute other numbers: its rl-details code"
        in run.log.read_text()
    )
    assert not list(run.cache.glob("*/*.npz"))


def test_a_worker_with_another_simulator_is_refused():
    expected = Recipe({"mujoco": "2.3.7"}, sample.NONE, doubt="", resumes=True)
    with pytest.raises(ValueError, match=r"its mujoco is .*, not 2\.3\.7"):
        worker.refuse_other_recipe(expected, ppo.Config(), ppo.Training)


def test_a_worker_that_rounds_otherwise_is_accepted_on_a_task_that_magnifies_it(monkeypatch):
    config = ppo.Config(env_id="HalfCheetah-v5")
    (entry,) = Entry.each(Path(), [config])
    callers = (entry.recipe, config, entry.kind, entry.brief_sample)
    exp = np.exp  # an error in it enters each action, through the policy's standard deviation
    monkeypatch.setattr(np, "exp", lambda x: exp(x) * (1 + 2e-7))
    assert not sample.are_alike(sample.take(config, entry.kind), entry.recipe.sample)
    worker.refuse_other_recipe(*callers)
    monkeypatch.setattr(np, "exp", lambda x: exp(x) * 1.01)
    with pytest.raises(ValueError, match="trial run has other numbers"):
        worker.refuse_other_recipe(*callers)


def test_a_worker_that_rounds_alike_must_agree_on_the_whole_sample():
    config = ppo.Config(env_id="CartPole-v1")
    (entry,) = Entry.each(Path(), [config])
    other = replace(entry.recipe, sample=entry.recipe.sample * 1.01)
    with pytest.raises(ValueError, match="trial run has other numbers"):
        worker.refuse_other_recipe(other, config, entry.kind, entry.brief_sample)
