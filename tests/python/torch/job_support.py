"""Starts job_script.py under torchrun, as two nodes that each have a history and a daemon."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from outputs_support import free_port


class Job:
    def __init__(self, folder, device, ranks_per_node):
        self.folder, self.device, self.world = folder, device, 2 * ranks_per_node
        self.histories = [folder / "node-a", folder / "node-b"]
        self.ports = [free_port(), free_port()]  # for Prometheus
        self.seen = []  # by rank

    @contextlib.contextmanager
    def running(self):
        # Files for both meetings, since PyTorch's TCP store would listen on every interface.
        command = [
            *(sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--local-addr=127.0.0.1"),
            *(f"--nproc-per-node={self.world // 2}", "--rdzv-backend=c10d", "--rdzv-id=test"),
            *(f"--rdzv-endpoint={self.folder}/rendezvous", "--rdzv-conf=store_type=file"),
            *(Path(__file__).with_name("job_script.py"), self.device, self.folder),
        ]
        settings = {
            "OMP_NUM_THREADS": "1",
            "GLOO_SOCKET_IFNAME": "lo",
            "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
        }
        self._agents = []
        for history, port in zip(self.histories, self.ports, strict=True):
            config = history.with_suffix(".yaml")
            config.write_text(f"notify: {{prometheus: {port}}}")
            settings.update(MONITOR_DIR=str(history), MONITOR_CONFIG=str(config))
            with (self.folder / "log").open("a") as log:
                self._agents.append(subprocess.Popen(command, env={**os.environ, **settings}, stderr=log))
        try:
            self._await_results()
            yield self
            self.finish()
        finally:
            for agent in self._agents:
                agent.terminate()
                agent.wait()
            for history in [*self.histories, self.folder / "reader"]:
                ask(history, "stop")

    def finish(self):
        (self.folder / "done").touch()
        assert [agent.wait(120) for agent in self._agents] == [0, 0], self.log()

    def log(self):
        return (self.folder / "log").read_text()

    def ask(self, *arguments):
        """What monitorctl says when it is given both daemons."""
        sockets = [
            Path(ask(history, "status")[0]["log"]).with_name("query.sock") for history in self.histories
        ]
        return ask(self.folder / "reader", *(f"--connect={socket}" for socket in sockets), *arguments)

    def _await_results(self):
        files = [self.folder / f"{rank}.json" for rank in range(self.world)]
        deadline = time.monotonic() + 600
        while not all(map(Path.exists, files)):
            assert all(agent.poll() is None for agent in self._agents), self.log()
            assert time.monotonic() < deadline, self.log()
            time.sleep(0.2)
        self.seen = [json.loads(file.read_text()) for file in files]


def ask(history, *arguments):
    command = ["monitorctl", "--json", *map(str, arguments)]
    environment = {**os.environ, "MONITOR_DIR": str(history)}
    return json.loads(
        subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, timeout=60).stdout
    )
