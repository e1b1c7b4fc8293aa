import fcntl
import json
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from rl_details import cli

AGENT = Path(__file__).parent / "tiny_agent.py"
IN_A_WORKER = """
import fcntl, multiprocessing, runpy, sys

def work(agent, env_id, lock):
    sys.modules["rl_details"] = None  # as if it were not installed
    held = open(lock, "w")
    fcntl.flock(held, fcntl.LOCK_EX)
    runpy.run_path(agent)["train"](env_id, steps=10**9)

if __name__ == "__main__":
    print("noise")
    assert sys.argv[4:] == ["$HOME; *", "--json", "{other}"]
    arguments = sys.argv[1], sys.argv[2].removeprefix("--env="), sys.argv[3]
    multiprocessing.get_context("spawn").Process(target=work, args=arguments).start()
"""


def probe(*arguments):
    command = ["probe", *map(str, arguments)]
    return CliRunner().invoke(cli.app, command, catch_exceptions=False)


def test_a_script_gets_its_arguments_as_given_and_its_workers_end_with_it(tmp_path):
    script, lock = tmp_path / "my train.py", tmp_path / "lock"
    script.write_text(IN_A_WORKER)
    rest = "$HOME; *", "--json", "{other}"
    done = probe("--json", "--", sys.executable, script, AGENT, "--env={env}", lock, *rest)
    found = json.loads(done.stdout)
    assert (done.exit_code, found["passed"], found["faults"]) == (0, True, [])
    with lock.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # a worker that lived on would hold it


@pytest.mark.parametrize(
    ("arguments", "status", "start"),
    [(["bootstrap_from_current"], 1, "FAILED probe of"), (["", 100], 3, "UNDECIDED probe of")],
)
def test_the_exit_status_is_the_verdict(arguments, status, start):
    done = probe("--", sys.executable, AGENT, "{env}", *arguments)
    assert (done.exit_code, done.stdout.startswith(start)) == (status, True)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ([sys.executable, AGENT, "CartPole-v1"], "must hold {env}"),
        (["python ppo.py {env}"], "cannot run 'python ppo.py"),
        ([sys.executable, "-c", "print('hello')", "{env}"], "(?s)never stepped.*hello"),
        (
            [sys.executable, "-c", "1 / 0", "{env}"],
            "(?s)status 1.*ZeroDivision.*--actions continuous",
        ),
    ],
)
def test_a_script_that_gives_no_verdict_is_refused_with_its_cause(command, message):
    with pytest.raises((ValueError, RuntimeError), match=message):
        probe("--", *command)
