"""A real sshd on loopback, which stands for a board."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

LOGIN = """#!/bin/sh
echo "Welcome to the board"
echo "Last login: never" >&2
echo "$SSH_ORIGINAL_COMMAND" >> {folder}/logins
cd {folder}/home
TMPDIR={folder}/tmp exec sh -c "$SSH_ORIGINAL_COMMAND"
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def board(folder):
    """Gives the command that reaches it. Its login prints a banner, and starts in `home` with `tmp` as TMPDIR."""
    for name in ("home", "tmp"):
        (folder / name).mkdir()
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    (folder / "login").write_text(LOGIN.format(folder=folder))
    (folder / "login").chmod(0o755)
    port = free_port()
    (folder / "server").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\nPidFile none\n"
        f"StrictModes no\nUsePAM no\nPasswordAuthentication no\nForceCommand {folder}/login\n"
    )
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "client").write_text(
        f"Host board\nHostName 127.0.0.1\nPort {port}\nIdentityFile {folder}/user\nUserKnownHostsFile {folder}/known\n"
        "BatchMode yes\n"
    )
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    with subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", folder / "server", "-E", folder / "log"]) as server:
        try:
            while not ((folder / "log").exists() and "listening" in (folder / "log").read_text()):
                assert server.poll() is None, (folder / "log").read_text()
                time.sleep(0.01)
            yield f"ssh -F {folder}/client board"
        finally:
            server.terminate()
