"""Installs a conda environment file on a machine that has no conda: FILE PREFIX."""

import asyncio
import sys
from pathlib import Path

import rattler
import yaml


async def create(file: Path, prefix: Path) -> None:
    environment = yaml.safe_load(file.read_bytes())
    packages = await rattler.solve(
        environment["channels"],
        [entry for entry in environment["dependencies"] if isinstance(entry, str)],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(packages, prefix, show_progress=sys.stderr.isatty())
    for entry in environment["dependencies"]:
        if isinstance(entry, dict):
            pip = [
                str(prefix / "bin/python"),
                "-I",
                "-m",
                "pip",
                "install",
                "--quiet",
                *entry["pip"],
            ]
            if await (await asyncio.create_subprocess_exec(*pip)).wait() != 0:
                sys.exit("pip failed")


if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), Path(sys.argv[2])))
