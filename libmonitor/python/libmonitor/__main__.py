"""Runs a PyTorch script unchanged, and watches what it trains."""

import argparse
import importlib.abc
import importlib.machinery
import importlib.util
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from libmonitor.torch._discovery import Discovery


class _AfterImport(importlib.abc.MetaPathFinder):
    """Calls `action` once the script has imported the module, for which it may first set the environment."""

    def __init__(self, module: str, action: Callable[[], None]) -> None:
        self._module, self._action, self._is_looking = module, action, False

    def find_spec(self, fullname: str, *_: object, **__: object) -> importlib.machinery.ModuleSpec | None:
        if fullname != self._module or self._is_looking:
            return None
        self._is_looking = True
        try:
            spec = importlib.util.find_spec(fullname)
        finally:
            self._is_looking = False
        if spec is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_act(module: ModuleType) -> None:
                execute(module)
                self._action()

            loader.exec_module = execute_and_act
        return spec


def main() -> None:
    parser = argparse.ArgumentParser("python -m libmonitor", description=__doc__, allow_abbrev=False)
    parser.add_argument("--name", help="of the run; default: the script's")
    parser.add_argument("--activations", action="store_true", help="also watch the modules' outputs")
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="SCRIPT [ARGS]")
    options = parser.parse_args()
    if not options.command:
        parser.error("name a script to run")
    script = Path(options.command[0])
    if not script.is_file():
        parser.error(f"{script} is not a file")

    discoveries: list[Discovery] = []

    def start() -> None:
        from libmonitor.torch._discovery import Discovery

        discoveries.append(Discovery(options.name or script.stem, options.activations))

    sys.meta_path.insert(0, _AfterImport("torch", start))
    sys.argv = options.command
    sys.path[0] = str(script.resolve().parent)
    try:
        runpy.run_path(options.command[0], run_name="__main__")
    finally:
        if not any(discovery.saw_watcher for discovery in discoveries):
            print(
                "libmonitor: nothing was watched, since no optimizer trained a module in this process; "
                "for several processes use `torchrun -m libmonitor SCRIPT`",
                file=sys.stderr,
            )


if __name__ == "__main__":
    main()
