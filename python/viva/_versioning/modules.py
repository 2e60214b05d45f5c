"""Tells the user's own modules from installed packages, and finds the versions of those."""

import functools
import importlib.machinery
import importlib.util
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from viva._versioning.content import describe_file, digest_of
from viva._versioning.watches import Watches

_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}


@dataclass(frozen=True)
class Origin:
    """Where a module comes from. The standard library and VIVA are neither own nor a package."""

    is_own: bool = False
    package: str | None = None
    version: str = ""  # Of the package, and of all that it requires.


def origin_of(module: str) -> Origin:
    """It imports nothing."""
    top = module.partition(".")[0]
    if top == "viva" or top.startswith("namedtuple_"):
        return Origin()
    # A package's compiled parts and aliases have no file, and nor has a namespace package.
    for name, file in files_of(module):
        if file and top != "__main__":
            return _origin_of_file(name, file)
    return Origin(is_own=top not in sys.stdlib_module_names)


def files_of(module: str) -> Iterator[tuple[str, str | None]]:
    """Each package that leads to the module, and then the module, as far as they can be found."""
    folders = None
    for depth in range(len(words := module.split("."))):
        name = ".".join(words[: depth + 1])
        if loaded := sys.modules.get(name):
            file, folders = vars(loaded).get("__file__"), vars(loaded).get("__path__")
        elif spec := _find_spec(name, folders):
            file = spec.origin if spec.has_location else None
            folders = spec.submodule_search_locations
        else:
            return
        yield name, file


def _find_spec(name: str, folders: list[str] | None) -> importlib.machinery.ModuleSpec | None:
    try:
        if "." not in name:
            return importlib.util.find_spec(name)
        return importlib.machinery.PathFinder.find_spec(name, list(folders or ()))
    except (ImportError, KeyError, ValueError):
        return None


@functools.cache
def _origin_of_file(module: str, file: str) -> Origin:
    path = Path(os.path.abspath(file))
    depth = module.count(".") + (path.name.partition(".")[0] == "__init__")
    root = path.parents[min(depth, len(path.parents) - 1)]
    top = module.partition(".")[0]
    if top in sys.stdlib_module_names and path.resolve().is_relative_to(
        Path(sysconfig.get_path("stdlib")).resolve()
    ):
        return Origin()
    # The likeliest first, since reading the list of every package's files is slow.
    listings = sorted(root.glob("*.dist-info"), key=lambda x: top.lower() not in x.name.lower())
    entry = f"\n{path.relative_to(root).as_posix()},"
    for listing in listings:
        record = listing / "RECORD"
        if record.is_file() and entry in "\n" + record.read_text("utf-8", "replace"):
            return Origin(package=module, version=digest_of(_versions_under(listing)))
    if root.name not in _PACKAGE_FOLDERS:
        return Origin(is_own=True)
    # Some installers leave no list of files, and some no metadata at all.
    names = sorted(x.name for x in root.glob("*-info") if top.lower() in x.name.lower())
    binaries = sorted((x.name, x.stat().st_size) for x in (root / top).glob("**/*.so"))
    return Origin(
        package=module, version=digest_of((names, binaries, describe_file(file, Watches())))
    )


def _versions_under(listing: Path) -> list[tuple[str, str]]:
    """The package's name and version, and those of the installed packages that it requires."""
    from importlib import metadata

    found: list[metadata.Distribution] = [metadata.Distribution.at(listing)]
    asked: set[str] = set()
    versions = set()
    for package in found:
        fields = package.metadata
        versions.add((fields.get("Name", ""), fields.get("Version", "")))
        for requirement in fields.get_all("Requires-Dist") or ():
            name = re.split(r"[^\w.-]", requirement, maxsplit=1)[0].lower()
            if name and name not in asked and "extra" not in requirement.partition(";")[2]:
                asked.add(name)
                found.extend(list(metadata.distributions(name=name))[:1])
    return sorted(versions)
