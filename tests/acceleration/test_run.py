"""``python -m fastunsup run``, on scripts that know nothing of it."""

import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from fastunsup._commands import main

from ..process import python

SCRIPTS = sorted(Path(__file__).with_name("scripts").glob("*.py"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_a_script_prints_what_it_prints_without_us(script, acceleration, capsys, monkeypatch):
    if script.stem == "discriminants":
        pytest.importorskip("sklearn", "1.9")  # 1.6's discriminants have another scale
    acceleration.undo()
    runpy.run_path(str(script))
    expected = capsys.readouterr().out
    monkeypatch.setattr(sys, "argv", ["fastunsup", "run", "--report", str(script)])
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    main()
    plt.close("all")
    printed = capsys.readouterr()
    assert printed.out == expected != ""
    assert "on fastunsup" in printed.err
    assert "on the original" not in printed.err


def test_a_script_has_its_arguments_and_folder_and_nothing_is_imported_before_it(tmp_path):
    (tmp_path / "beside.py").write_text("from sklearn.cluster import DBSCAN, KMeans")
    (tmp_path / "script.py").write_text(
        "import sys; early = 'numpy' in sys.modules; from beside import DBSCAN, KMeans\n"
        "print(__name__, sys.argv[1:], early, DBSCAN.__module__, KMeans.__module__[:7])"
    )
    run = "-m", "fastunsup", "run", "--exclude", "KMeans", tmp_path / "script.py"
    printed = python(*run, "--report", "-m", "x")
    assert (
        printed == "__main__ ['--report', '-m', 'x'] False fastunsup.acceleration.sklearn sklearn\n"
    )


def test_a_scripts_exit_status_is_kept_and_a_missing_one_is_named(tmp_path):
    (tmp_path / "script.py").write_text("raise SystemExit(7)")
    for name, status, message in ("script.py", 7, ""), ("absent.py", 1, "absent.py"):
        command = [sys.executable, "-m", "fastunsup", "run", tmp_path / name]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == status
        assert message in done.stderr
        assert "Traceback" not in done.stderr


def test_a_script_finds_its_file_from_any_folder_and_stays_main_until_exit(tmp_path):
    (tmp_path / "script.py").write_text(
        "import atexit, os, pickle, sys\nclass Own: pass\nos.chdir('..')\n"
        "print(sys.argv[0], os.path.exists(__file__))\n"
        "atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Own()))) is Own))"
    )
    command = [sys.executable, "-m", "fastunsup", "run", "script.py"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.stdout.split() == ["script.py", "True", "True"]


def test_an_import_that_came_first_is_named():
    program = (
        "from sklearn.cluster import KMeans as Early; import fastunsup, pytest\n"
        "with pytest.warns(UserWarning, match='too late for __main__.Early, which'):\n"
        "    fastunsup.load_ipython_extension(None)\n"
        "import sklearn.cluster as c; print(c.KMeans is Early)\n"
        "fastunsup.unload_ipython_extension(None); print(c.KMeans is Early)"
    )
    assert python("-c", program).split() == ["False", "True"]
