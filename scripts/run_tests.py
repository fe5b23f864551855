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


def pytest_outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def cases(report: Path) -> list[ElementTree.Element]:
    return list(ElementTree.parse(report).iter("testcase")) if report.exists() else []


def count(ctest_report: Path, pytest_report: Path) -> Counter[str]:
    """To ctest, all of pytest is one test. Its cases are counted instead."""
    counts = Counter(map(pytest_outcome, cases(pytest_report)))
    for case in cases(ctest_report):
        # A pytest that crashed has failed without reporting a failure.
        if case.get("name") != "pytest" or (outcome(case) == "failed" and not counts["failed"]):
            counts[outcome(case)] += 1
    return counts


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    report, pytest_report = build / "test-results.xml", build / "pytest-results.xml"
    report.unlink(missing_ok=True)
    pytest_report.unlink(missing_ok=True)
    jobs = len(os.sched_getaffinity(0))
    options = ["--output-on-failure", "--no-tests=error", f"-j{jobs}", "--output-junit", str(report)]
    status = subprocess.run(["ctest", "--test-dir", build, *options, *sys.argv[2:]], check=False).returncode

    counts = count(report, pytest_report)
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    sys.exit(status)


if __name__ == "__main__":
    main()
