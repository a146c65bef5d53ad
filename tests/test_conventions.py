"""The rules of docs/architecture.md that no linter knows."""

import ast
import inspect
import re
from importlib.util import resolve_name
from pathlib import Path

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

import fastunsup
import fastunsup_kernels
from fastunsup import plot

ROOTS = [Path(package.__file__).parent for package in (fastunsup, fastunsup_kernels)]
PUBLIC = [getattr(module, name) for module in (fastunsup, plot) for name in module.__all__]
CLASSES = [item for item in PUBLIC if isinstance(item, type)]


@pytest.fixture(scope="module")
def modules():
    """Each module's syntax tree, by its name; a package's ends in ``__init__``."""
    return {
        ".".join(path.relative_to(root.parent).with_suffix("").parts): ast.parse(path.read_bytes())
        for root in ROOTS
        for path in root.rglob("*.py")
    }


def imports(modules):
    for name, tree in modules.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from ((name, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name(
                    "." * node.level + (node.module or ""), name.rpartition(".")[0]
                )
                yield from ((name, f"{source}.{alias.name}") for alias in node.names)


@pytest.mark.parametrize(
    ("private", "home"),
    [
        (r"sklearn.*\._", "fastunsup._base.sklearn_internals"),
        (r"numba\.(core|np|misc|_)", "fastunsup_kernels.runtime.numba_internals"),
    ],
)
def test_others_private_names_are_imported_in_one_file(modules, private, home):
    assert {name for name, used in imports(modules) if re.match(private, used)} == {home}


def test_no_package_reaches_into_the_private_files_of_a_public_one(modules):
    private = [
        (n, used) for n, used in imports(modules) if re.match(r"fastunsup\.[a-z]\w*\._", used)
    ]
    assert private
    assert [(n, used) for n, used in private if n.split(".")[1] != used.split(".")[1]] == []


def test_every_kernel_says_what_it_reads_and_writes(modules):
    kernels = {
        f"{name}.{node.name}": ast.get_docstring(node) or ""
        for name, tree in modules.items()
        for node in tree.body
        if "kernel" in map(ast.unparse, getattr(node, "decorator_list", []))
    }
    assert len(kernels) > 50
    assert [
        name for name, text in kernels.items() if not re.search(r"[Rr]eads|\(.*,.*\)", text)
    ] == []


def test_every_public_function_and_method_says_what_it_returns():
    methods = [m for kind in CLASSES for name, m in inspect.getmembers(kind) if name[0] != "_"]
    ours = {
        function
        for function in map(inspect.unwrap, filter(inspect.isfunction, PUBLIC + methods))
        if function.__module__.startswith("fastunsup.")
        and inspect.signature(function).return_annotation is not None
    }
    assert len(ours) > 100
    assert [f.__qualname__ for f in ours if "Returns\n" not in f.__doc__] == []


@pytest.mark.parametrize("kind", CLASSES)
def test_a_class_names_its_relatives_and_an_estimator_its_paper(kind):
    relatives = re.search(r"See Also\n-+\n((.+\n?)+)", inspect.getdoc(kind))[1]
    for line in relatives.splitlines():
        assert set(re.findall(r"(?:^|, )(\w+)", line.partition(" : ")[0])) <= set(fastunsup.__all__)
    assert not hasattr(kind, "fit") or "References\n" in kind.__doc__


def test_only_one_function_warns(modules):
    warning = {name for name, tree in modules.items() if "warnings.warn" in ast.unparse(tree)}
    assert warning == {"fastunsup._base.warn"}


@pytest.mark.parametrize(
    "call",
    [
        lambda X: fastunsup.KMeans(3).fit(X),
        lambda X: fastunsup.KMeans(3).fit_transform(X),
        lambda X: fastunsup.k_means(X, 3),
        lambda X: make_pipeline(fastunsup.KMeans(3), fastunsup.KMeans(1)).fit(X),
        lambda X: fastunsup.pairwise_distances(X + 1, metric="jaccard"),
    ],
)
def test_a_warning_points_at_the_callers_line(call):
    with pytest.warns(UserWarning, match="distinct|0 and 1") as caught:
        call(np.ones((9, 2)))
    assert {(w.filename, w.lineno) for w in caught} == {(__file__, call.__code__.co_firstlineno)}
