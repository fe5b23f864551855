"""What new users do and the docs do not spell out."""

import os
import subprocess
import sys

import numpy as np
import pytest
from outputs_support import ctl, eventually

from libmonitor import Run

ONES = {"w": np.ones(4, np.float32)}


def complaint(*arguments):
    done = subprocess.run(["monitorctl", *map(str, arguments)], capture_output=True, text=True, timeout=60)
    assert done.returncode != 0
    return done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("step gpt", "unknown command 'step'; did you mean 'steps'?"),
        ("steps gpt --form 3", "unknown option '--form'; did you mean '--from'?"),
        ("runs --jsno", "did you mean '--json'?"),
        ("steps gpt 100", "'100' is one argument too many"),
        ("export gpt -o steps.json", "name the file .jsonl"),
    ],
)
def test_a_mistyped_command_line_names_the_mistake(arguments, words):
    assert words in complaint(*arguments.split())


@pytest.mark.parametrize("text", ["alerts:\n\t- name: a\n", "scan:\n\tplacement: daemon\n"])
def test_a_config_indented_with_tabs_says_so(tmp_path, text):
    (tmp_path / "tabs.yaml").write_text(text)
    said = complaint("check-config", tmp_path / "tabs.yaml")
    assert "tabs.yaml:2" in said
    assert "not tabs" in said


def test_the_stored_config_is_valid_and_secret_when_receivers_use_anchors(tmp_path, monitor_dir, monitorctl):
    (tmp_path / "anchors.yaml").write_text(
        "pager: &pager [/bin/true, secret-token]\n"
        "x-unused: http://127.0.0.1:1/secret-hook\n"
        "high: &high {metric: loss, above: 7}\n"
        "notify: {receivers: [{command: *pager}]}\n"
        "alerts: [{name: a, <<: *high}, {name: b, <<: *high}]\n"
    )
    with Run("anchors", config=tmp_path / "anchors.yaml") as run:
        run.step(ONES)
    assert [(row["name"], row["above"]) for row in monitorctl("rules", run.id)[-2:]] == [("a", 7), ("b", 7)]
    assert b"secret-" not in (monitor_dir / f"{run.id}.db").read_bytes()


def test_a_mistake_in_the_config_is_no_finding_about_the_run(tmp_path, monitorctl):
    (tmp_path / "typo.yaml").write_text("alerts: [{name: a, tensors: nothing, metric: max, above: 1}]")
    with Run("typo", config=tmp_path / "typo.yaml") as run:
        for _ in range(20):
            run.step(ONES)
    assert [row["rule"] for row in monitorctl("alerts", run.id)] == ["config"]
    assert monitorctl("explain", run.id)[0]["finding"] == "healthy"


def test_the_story_quotes_an_error_and_not_the_advice_that_follows_it():
    with pytest.raises(RuntimeError), Run("cuda") as run:
        raise RuntimeError("CUDA error: an illegal memory access\nFor debugging consider passing a flag.\n")
    assert "ago: RuntimeError: CUDA error: an illegal memory access\n" in ctl("explain", run.id)


def test_a_report_on_one_attempt_tells_that_attempts_story():
    for steps in (range(10), range(5, 10)):
        with Run("resumed") as run:
            for step in steps:
                run.step(ONES, step=step, loss=np.nan if steps.start == 0 and step > 7 else 1)
    assert "NaN or infinite from step 8" in ctl("report", "resumed", "--attempt", 0, "-o", "-")
    assert "from 5 to 9" in complaint("tensors", "resumed", "--attempt", 1, "--step", 2)
    assert "did you mean 'resumed'?" in complaint("steps", "resmued")


def test_the_terminal_view_is_ascii_where_the_locale_is_not_utf8(monkeypatch):
    with Run("plain") as run:
        for step in range(3):
            run.step({"long_name." * 9: np.full(2, np.nan)}, loss=step)
    monkeypatch.setenv("LC_ALL", "en_US.ISO-8859-1")
    assert ctl("watch", run.id).isascii()
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    assert not ctl("watch", run.id).isascii()


@pytest.mark.parametrize(
    ("script", "name"),
    [("lib/ipykernel_launcher.py", "notebook"), ("src/llama/__main__.py", "llama"), ("-c", "python")],
)
def test_a_run_without_a_name_is_not_called_after_a_launcher(monkeypatch, script, name):
    monkeypatch.setattr(sys, "argv", [script])
    with Run() as run:
        assert run.name == name


def test_a_relative_history_stays_where_it_was_when_the_trainer_changes_folders(monitor_dir):
    script = """
import os, numpy, libmonitor
with libmonitor.Run("moved") as run:
    os.chdir(os.environ["MONITOR_DIR"])
    run.step(numpy.ones(1))
assert libmonitor.history(run)["step"] == [0]
"""
    environment = os.environ | {"MONITOR_DIR": monitor_dir.name}
    subprocess.run(
        [sys.executable, "-c", script], cwd=monitor_dir.parent, env=environment, check=True, timeout=60
    )


def test_a_tilde_that_no_shell_expanded_means_the_home_folder(tmp_path, monitor_dir, monitorctl):
    (tmp_path / "history").symlink_to(monitor_dir)
    (tmp_path / "my.yaml").write_text("alerts: [{name: mine, metric: loss, above: 7}]")
    (tmp_path / "elsewhere").mkdir()
    environment = os.environ | {
        "HOME": str(tmp_path),
        "MONITOR_DIR": "~/history",
        "MONITOR_CONFIG": "~/my.yaml",
    }
    for command in (
        [sys.executable, "-c", "import libmonitor; libmonitor.Run('tilde')"],
        ["monitorctl", "replay", "tilde", "--config=~/my.yaml"],
    ):
        subprocess.run(command, env=environment, cwd=tmp_path / "elsewhere", check=True, timeout=60)
    assert monitorctl("rules", "tilde")[-1]["name"] == "mine"
    assert list((tmp_path / "elsewhere").iterdir()) == []


def test_a_job_that_is_launched_again_tells_its_receivers_again(tmp_path):
    (tmp_path / "tell.yaml").write_text(
        f"notify: {{receivers: [{{command: [sh, -c, 'echo $MONITOR_RUN_ID >> {tmp_path}/told']}}]}}"
    )
    ids = []
    for _ in range(2):
        with Run("again", config=tmp_path / "tell.yaml", job="localhost:29500") as run:
            run.step(ONES, loss=np.nan)
        ids.append(run.id)
    eventually(lambda: (tmp_path / "told").read_text().split() == ids, ignoring=OSError)


def test_a_run_in_a_container_with_the_hosts_name_is_not_taken_for_dead(tmp_path, monitor_dir, monitorctl):
    # Under another path the history has a daemon of its own, as it has with a container's own /tmp.
    container = ["unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-ec"]
    mount = f"mount --bind {monitor_dir} {tmp_path}"
    if subprocess.run([*container, mount], capture_output=True, check=False).returncode != 0:
        pytest.skip("this user cannot make a PID namespace")
    script = "import libmonitor; run = libmonitor.Run('boxed'); print(flush=True); input()"
    command = [*container, f'{mount}; MONITOR_DIR={tmp_path} "$0" -c "$1"', sys.executable, script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as trainer:
        trainer.stdout.readline()
        state = monitorctl("show", "boxed")[0]["state"]
        trainer.communicate(b"\n", timeout=60)
    assert state == "running"
