"""Runs ctest in a build folder and ends with the counts. Usage: run_tests.py BUILD [CTEST_ARGUMENT...]"""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.get("status") == "run":
        return "passed"
    # ctest also calls a test skipped when it cannot find the program, which is a failure.
    skipped = case.find("skipped")
    return "skipped" if skipped is not None and skipped.get("message", "").startswith("SKIP_") else "failed"


def main() -> None:
    build = Path(sys.argv[1])
    report = build / "test-results.xml"
    report.unlink(missing_ok=True)
    jobs = len(os.sched_getaffinity(0))
    options = ["--output-on-failure", "--no-tests=error", f"-j{jobs}", "--output-junit", str(report)]
    status = subprocess.run(["ctest", "--test-dir", build, *options, *sys.argv[2:]], check=False).returncode

    counts = Counter(map(outcome, ElementTree.parse(report).iter("testcase") if report.exists() else []))
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    sys.exit(status)


if __name__ == "__main__":
    main()
