"""Runs the long campaign on a build folder or a bundle: python tests/python/campaign BUILD [PYTEST_ARG...]"""

import os
import sys
from pathlib import Path

if len(sys.argv) < 2 or not (Path(sys.argv[1]) / "bin/monitord").exists():
    sys.exit(f"name a folder that holds bin/monitord and python/libmonitor\n{__doc__}")
build = Path(sys.argv[1]).resolve()
for variable, folder in (("PATH", "bin"), ("PYTHONPATH", "python")):
    os.environ[variable] = os.pathsep.join(filter(None, [str(build / folder), os.environ.get(variable)]))
os.environ["MONITOR_CAMPAIGN"] = "long"
options = ["-p", "no:cacheprovider", "-v", "-rfEs", "--durations=10"]
os.execv(
    sys.executable, [sys.executable, "-m", "pytest", str(Path(__file__).parent), *options, *sys.argv[2:]]
)
