"""A run's history as columns."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any, Literal

from libmonitor import _native
from libmonitor._columns import read_steps
from libmonitor._run import PathLike, Run

# The columns that even an empty table has.
_TABLES = {
    "steps": ("step", "loss", "loss_scale", "grad_norm", "non_finite_count", "skipped", "placement"),
    "tensors": ("name", "shape", "dtype"),
    "scale": ("step", "decision", "scale_before", "scale_after", "reason"),
    "alerts": ("step", "rule", "severity", "tensor", "value", "message"),
}


def history(
    run: Run | str,
    table: Literal["steps", "tensors", "scale", "alerts"] = "steps",
    *,
    step: int | None = None,
    directory: PathLike | None = None,
) -> dict[str, list[Any]]:
    """What `monitorctl TABLE RUN` lists, as columns for `pandas.DataFrame`.

    `run` is a Run, an id, or a name for the newest run of that name. Each scalar has a column of its own, and
    what does not exist is None. "tensors" is of one `step`, by default the latest.
    """
    if table not in _TABLES:
        raise ValueError(f"there is no table {table!r}; choose from {', '.join(_TABLES)}")
    if step is not None and table != "tensors":
        raise ValueError('only the table "tensors" takes a step')
    if isinstance(run, Run):
        directory = directory or run.directory
        run = run.id
    if table == "steps":
        return {name: [] for name in _TABLES[table]} | read_steps(
            _ask(["steps", "--packed", "--", run], directory)
        )
    options = [] if step is None else [f"--step={step}"]
    rows = json.loads(
        _ask([table, "--json", *options, "--", run], directory), object_hook=_restore_non_finite
    )
    names = dict.fromkeys(_TABLES[table])
    for row in rows:
        names.update(row)
    return {name: [row.get(name) for row in rows] for name in names}


def _ask(arguments: list[str], directory: PathLike | None) -> bytes:
    program = Path(os.fsdecode(_native.library_path())).resolve().parents[1] / "bin" / "monitorctl"
    environment = None if directory is None else {**os.environ, "MONITOR_DIR": os.fspath(directory)}
    done = subprocess.run([program, *arguments], env=environment, capture_output=True, check=False)
    if done.returncode != 0:
        raise _native.Error(done.stderr.decode(errors="replace").strip())
    return done.stdout


def _restore_non_finite(row: dict[str, Any]) -> dict[str, Any]:
    """JSON has no NaN or infinity, so such a number comes as null with its spelling beside it."""
    for key in [key for key, value in row.items() if value is None]:
        if isinstance(row.get(f"{key}_non_finite"), str):
            row[key] = float(row.pop(f"{key}_non_finite"))
    return row
