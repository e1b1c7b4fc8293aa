import os
import signal
import time

import psutil


def alive(processes):
    """Those that still run after a generous wait."""
    for _ in range(600):
        processes = [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]
        if not processes:
            break
        time.sleep(0.1)
    return processes


def test_two_workers_give_the_same_numbers_even_if_one_is_killed(command, uninterrupted):
    run = command(workers=2)
    run.wait_for_checkpoints(4)
    max(run.children(), key=lambda child: child.cpu_times().user).kill()
    assert run.tables() == uninterrupted
    assert "going on from the last checkpoint" in run.log.read_text()


def test_a_run_killed_at_several_points_resumes_to_the_same_numbers(command, uninterrupted):
    for workers, how, checkpoints in [(2, "kill", 2), (1, "kill", 5), (2, "ctrl-c", 3)]:
        run = command(workers=workers)
        run.wait_for_checkpoints(checkpoints)
        children = run.children()
        assert bool(children) == (workers > 1)
        if how == "kill":
            run.process.kill()
        else:
            os.killpg(run.process.pid, signal.SIGINT)
        assert not run.succeeds()
        assert not alive(children)
    assert list(run.cache.glob("*/checkpoint-*"))
    assert command().tables() == uninterrupted
    assert not list(run.cache.glob("*/checkpoint-*"))


def test_a_full_disk_is_reported_and_loses_nothing(command, uninterrupted):
    """Checkpoints grow with their snapshots, so the limit is met partway through."""
    run = command(largest_file=750_000)
    assert not run.succeeds()
    assert "Cannot write to the run cache" in run.log.read_text()
    assert [path.name[:10] for path in run.cache.glob("*/*")] == ["checkpoint"]
    assert command().tables() == uninterrupted


def test_two_commands_share_one_cache(command, uninterrupted):
    first, second = command(out="first"), command(out="second")
    assert first.tables() == second.tables() == uninterrupted
    assert (first.log.read_text() + second.log.read_text()).count("Training") == 1
