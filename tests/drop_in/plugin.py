"""Two pytest plugins: one puts our names into scikit-learn, and one counts what comes of it."""

import os
import re
import sys
import tomllib
from collections import Counter
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
from sklearn.utils.discovery import all_estimators

import fastunsup

_OUR_CODE = str(Path(fastunsup.__file__).parent) + os.sep
_WORDING = "exact wording"


def _shared_names():
    """Each name that both libraries have: scikit-learn's public module, the name, and ours."""
    for package, names in fastunsup._EXPORTS.items():
        if find_spec(f"sklearn.{package}"):
            module = import_module(f"sklearn.{package}")
            yield from ((module, n, getattr(fastunsup, n)) for n in names if hasattr(module, n))


class Swap:
    """The tests see our names, while scikit-learn's own code keeps its own."""

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self):
        all_estimators()  # imports every module, so that none binds one of our names later
        shared = list(_shared_names())
        with pytest.MonkeyPatch.context() as while_importing:
            for public, name, ours in shared:
                theirs = getattr(public, name)
                home = sys.modules[theirs.__module__]
                # Code in the defining module looks the name up at each call, so it gets it back.
                while_importing.setattr(home, name, ours)
                for path, module in list(sys.modules.items()):
                    exports = path.startswith("sklearn.") and hasattr(module, "__path__")
                    if exports and vars(module).get(name) is theirs:
                        setattr(module, name, ours)
            return (yield)


def _known_failures():
    """Patterns of test names, each with its reason. Only ``*`` is special: names hold brackets."""
    groups = tomllib.loads(Path(__file__).with_name("known_failures.toml").read_text())
    return [
        (re.compile(re.escape(f"{module}::{test}").replace(r"\*", ".*") + r"(\[.*)?"), reason)
        for reason, modules in groups.items()
        for module, tests in modules.items()
        for test in tests
    ]


def _any_wording(expect):
    return lambda *args, match=None, **options: expect(*args, **options)


class Tally:
    """Expect the known failures, and count a pass only if the test ran some of our code."""

    def __init__(self):
        self.known, self.counts, self.stale = _known_failures(), Counter(), []

    def _watch(self, frame, event, argument):
        if frame.f_code.co_filename.startswith(_OUR_CODE):
            self.touched = True
            sys.setprofile(None)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item):
        name, self.touched = f"{item.path.stem}::{item.name}", False
        self.reason = next((why for test, why in self.known if test.fullmatch(name)), None)
        with pytest.MonkeyPatch.context() as patch:
            if self.reason == _WORDING:  # all else that such a test asserts must still hold
                patch.setattr(pytest, "raises", _any_wording(pytest.raises))
                patch.setattr(pytest, "warns", _any_wording(pytest.warns))
            sys.setprofile(self._watch)
            try:
                return (yield)
            finally:
                sys.setprofile(None)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item, call):
        report = yield
        if call.when != "call" or report.skipped:
            return report
        if report.passed and not self.touched:
            report.status = "unrelated", "-", "UNRELATED"
        elif self.reason and report.passed == (self.reason == _WORDING):
            report.outcome, report.status = "passed", ("known failures", "x", "KNOWN")
            self.counts[self.reason] += 1
        elif self.reason and report.passed:
            self.stale.append(item.name)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report):
        return getattr(report, "status", None)

    def pytest_terminal_summary(self, terminalreporter):
        terminalreporter.section("known failures")
        for reason, count in self.counts.most_common():
            terminalreporter.line(f"{count:5} {reason}")
        for name in self.stale:
            terminalreporter.line(f"Listed, but passed: {name}")
