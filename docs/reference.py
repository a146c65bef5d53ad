"""``python -m docs.reference`` writes the API reference, as Markdown, from the docstrings."""

import inspect
import re
from collections.abc import Iterator
from enum import EnumType
from importlib import import_module
from pathlib import Path
from typing import Any

import fastunsup
import fastunsup_kernels

DOCS = Path(__file__).parent
_INTRODUCTION = """\
# API reference

Each page gives the parameters, attributes and methods of one module's names. `help(name)` adds an
example and the papers. Every name is also at the top level, as in `fastunsup.KMeans`, except those
of `plot` and `fastunsup_kernels`. Estimators also have the methods of scikit-learn's base classes,
such as `fit_predict`, `fit_transform`, `get_params`, `set_output` and `set_callbacks`.

<!-- These pages are written by `python -m docs.reference`: edit the docstrings. -->
"""
_LISTS = "Parameters", "Attributes", "Returns", "Yields", "Raises", "See Also"
_LEFT_OUT = "Examples", "References"
# scikit-learn's own, though we wrap or stand in for them.
_BORROWED = re.compile(r"set_(callbacks|output|\w+_request)")


def _modules() -> dict[str, tuple[Any, list[str]]]:
    """For each page, its module and public names."""
    plot = import_module("fastunsup.plot")
    own = {m: (import_module(f"fastunsup.{m}"), names) for m, names in fastunsup._EXPORTS.items()}
    return own | {
        "plot": (plot, plot.__all__),
        "fastunsup_kernels": (fastunsup_kernels, fastunsup_kernels.__all__),
    }


def _place(page: str, name: str) -> str:
    """Anchors ignore case, so `dbscan` after `DBSCAN` gets a number."""
    names = _modules()[page][1]
    earlier = sum(other.lower() == name.lower() for other in names[: names.index(name)])
    return f"{page}.md#{name.lower()}" + f"-{earlier}" * bool(earlier)


def _link(name: str) -> str:
    """To a public name, or for a method to its class."""
    for page, (_, names) in _modules().items():
        if (own := name.removeprefix(f"{page}.").partition(".")[0]) in names:
            return f"[`{name}`]({_place(page, own)})"
    raise LookupError(f"See Also names {name}, which is not public.")


def _entries(section: str, linked: bool) -> Iterator[str]:
    """A numpydoc list, whose entries are a heading and then indented lines."""
    for entry in re.split(r"\n(?=\S)", section.strip()):
        heading, _, rest = entry.partition("\n")
        name, _, kind = heading.partition(" : ")
        named = bool(kind or rest or "," in name) and not re.search(r"[^,] ", name)
        shown = ", ".join(map(_link, name.split(", "))) if linked else f"`{name}`"
        lead = f"{shown}{f': {kind}' * bool(kind)}" if named else heading
        stop = "." * bool(rest and not lead.endswith("."))
        yield f"- {lead}{stop}" + re.sub(r"\n {4}", "\n  ", f"\n{rest}".rstrip())


def _markdown(item: Any) -> str:
    text = re.sub(r"``(.+?)``", r"`\1`", inspect.getdoc(item) or "", flags=re.DOTALL)
    summary, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", text, flags=re.MULTILINE)
    parts = [summary.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title in _LEFT_OUT or body.strip() == "self":
            continue
        entries = _entries(body, linked=title == "See Also")
        parts += [f"**{title}**", "\n".join(entries) if title in _LISTS else body.strip()]
    return "\n\n".join(parts)


def _call(name: str, item: Any) -> str:
    signature = inspect.signature(getattr(item, "py_func", item))
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    text = f"{name}{inspect.Signature(parameters)}"
    return re.sub(r"<(?:function|class) '?([\w.]+)[^>]*>", r"\1", text)


def _is_ours(item: Any) -> bool:
    return item.__module__.startswith("fastunsup")


def _members(kind: type) -> Iterator[str]:
    for name in dir(kind):
        owner = next((base for base in kind.__mro__ if name in vars(base)), object)
        if name.startswith("_") or _BORROWED.fullmatch(name) or not _is_ours(owner):
            continue
        member = getattr(kind, name)
        if isinstance(member, property) and inspect.getdoc(member):
            yield f"### `{name}`\n\n{_markdown(member)}"
        elif inspect.isroutine(member) and callable(member):
            yield f"### `{_call(name, member)}`\n\n{_markdown(member)}"


def _page(module: Any, names: list[str]) -> str:
    parts = [f"# {module.__name__}"]
    for name in names:
        item = getattr(module, name)
        parts.append(f"## {name}")
        if not isinstance(item, type) or hasattr(item, "fit") or "Parameters\n" in item.__doc__:
            parts.append(f"`{_call(name, item)}`")
        if isinstance(item, EnumType):
            parts.append(", ".join(f"`{member}`" for member in item.__members__))
        parts += [_markdown(item), *(_members(item) if isinstance(item, type) else ())]
    return "\n\n".join(parts) + "\n"


def pages() -> dict[Path, str]:
    lines = [_INTRODUCTION, "| module | names |", "| --- | --- |"]
    found = {}
    for short, (module, names) in _modules().items():
        found[DOCS / "api" / f"{short}.md"] = _page(module, names)
        links = ", ".join(f"[`{name}`](api/{_place(short, name)})" for name in names)
        lines.append(f"| [`{short}`](api/{short}.md) | {links} |")
    return found | {DOCS / "api.md": "\n".join(lines) + "\n"}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
