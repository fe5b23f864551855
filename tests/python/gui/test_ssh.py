"""--ssh, against an sshd on loopback that has its own keys and config."""

import getpass
import os
import shutil
import signal
import subprocess
from pathlib import Path

import known_runs as known
import pytest
from desktop import eventually, monitorctl_in
from outputs_support import free_port

SERVER = """
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host
AuthorizedKeysFile {folder}/user.pub
PidFile none
StrictModes no
UsePAM no
PermitUserRC no
PasswordAuthentication no
KbdInteractiveAuthentication no
SetEnv HOME={folder} PATH={programs}:/usr/bin:/bin MONITOR_DIR={folder}/history
"""

# `box` is reached through `gate`, and is set up for interactive logins.
CLIENT = """
Host box
  ProxyJump gate
  RequestTTY force
  RemoteCommand false
Host stranger
  IdentityFile {folder}/host
Host box gate
  IdentityFile {folder}/user
Host *
  HostName 127.0.0.1
  Port {port}
  User {user}
  IdentitiesOnly yes
  IdentityAgent none
  BatchMode yes
  HostKeyAlias test
  UserKnownHostsFile {folder}/known_hosts
  GlobalKnownHostsFile /dev/null
"""


def children_of(pid):
    return [
        int(word)
        for task in Path(f"/proc/{pid}/task").glob("*/children")
        for word in task.read_text().split()
    ]


@pytest.fixture
def remote(desktop, own_history, tmp_path, monkeypatch):
    """The history of the far side, which is not that of the dashboard's own."""
    sshd, ssh = shutil.which("sshd", path=f"{os.defpath}:/usr/sbin"), shutil.which("ssh")
    if sshd is None or ssh is None or (os.geteuid() == 0 and not Path("/run/sshd").exists()):
        pytest.skip("needs OpenSSH's ssh and sshd, which as root needs /run/sshd")
    folder = tmp_path / "ssh"
    folder.mkdir()
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    facts = {"folder": folder, "port": free_port(), "user": getpass.getuser()}
    (folder / "sshd_config").write_text(
        SERVER.format(programs=Path(shutil.which("monitorctl")).parent, **facts)
    )
    (folder / "config").write_text(CLIENT.format(**facts))
    (folder / "known_hosts").write_text("test " + (folder / "host.pub").read_text())
    (folder / ".bashrc").write_text("echo 'Welcome [to] {the} cluster'\n")
    # ssh finds its config in the account's home, whatever HOME says.
    (folder / "ssh").write_text(f'#!/bin/sh\nexec {ssh} -F {folder}/config "$@"\n')
    (folder / "ssh").chmod(0o700)
    monkeypatch.setenv("PATH", str(folder), prepend=":")

    log = folder / "log"
    with subprocess.Popen([sshd, "-D", "-f", folder / "sshd_config", "-E", log]) as server:
        try:
            eventually(lambda: log.exists() and "listening" in log.read_text(), log.read_text)
            yield folder / "history"
        finally:
            server.terminate()
            monitorctl_in(folder / "history", "stop")


def logins(history):
    return history.with_name("log").read_text().count("Accepted publickey")


def test_a_host_behind_a_jump_host_is_shown_and_found_again(remote, open_window):
    known.record_calm("far away", 12, directory=remote)
    monitorctl_in(remote, "stop")
    window = open_window("--ssh", "box")
    window.see("● connected to box")
    window.see("far away")
    window.see_step(11)

    monitorctl_in(remote, "stop")
    window.press("Left")
    window.see(f"{known.loss(10) + 1:.4g}")
    assert logins(remote) == 2, "one for the gate and one for the box, whatever the daemon does"

    (ssh,) = children_of(window.process.pid)
    os.kill(ssh, signal.SIGKILL)
    window.press("Left")
    window.see(f"{known.loss(9) + 1:.4g}")
    assert logins(remote) == 4

    (ssh,) = children_of(window.process.pid)
    window.close()
    assert not Path(f"/proc/{ssh}").exists()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--ssh", "stranger"], "Permission denied"),
        (["--ssh", "gate", "--remote-command", "/no/monitorctl"], "--remote-command"),
        (["--ssh", "gate", "--remote-command", "'monitorctl"], "--remote-command"),
    ],
)
def test_a_failure_is_told_in_the_words_of_ssh_or_the_shell(remote, open_window, options, complaint):
    window = open_window(*options)
    window.see("No daemon answers")
    window.see(f".*{complaint}.*")


def test_the_remote_command_may_choose_the_history(remote, open_window, own_history):
    known.record_calm("elsewhere", 3)
    window = open_window("--ssh", "gate", "--remote-command", f"MONITOR_DIR='{own_history}' monitorctl")
    window.see("elsewhere")


def test_a_host_and_a_socket_are_shown_together_and_the_host_is_found_again(remote, open_window, own_history):
    known.record_calm("far", 3, directory=remote)
    known.record_calm("near", 3)
    near = Path(monitorctl_in(own_history, "status")[0]["log"]).with_name("query.sock")
    window = open_window("--ssh", "gate", "--connect", near)
    window.see("far")
    window.see("near")
    (ssh,) = children_of(window.process.pid)
    os.kill(ssh, signal.SIGKILL)
    eventually(lambda: logins(remote) == 2)
    known.record_calm("later", 3, directory=remote)
    window.see("later")
    window.see("● connected to 2 daemons")
