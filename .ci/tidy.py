"""Runs clang-tidy on every built file that has not passed before as it is now: BUILD CACHE."""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@functools.cache
def digest_of(file: Path) -> bytes:
    # Installed files hold the path of the environment, which differs from clone to clone.
    return hashlib.sha256(file.read_bytes().replace(bytes(ROOT), b"")).digest()


def inputs_by_object(build: Path) -> dict[Path, list[Path]]:
    """The files that the compiler read for each object, as Ninja recorded them."""
    records = [
        block.splitlines() for block in output_of("ninja", "-C", build, "-t", "deps").split("\n\n")
    ]
    return {
        build / lines[0].partition(": #deps")[0]: [build / line.strip() for line in lines[1:]]
        for lines in records
        if lines
    }


def compiler_flags() -> list[str]:
    """Points clang at the headers of the compiler that did the build."""
    library = Path(output_of("c++", "-print-libgcc-file-name").strip()).parent
    sysroot = output_of("c++", "-print-sysroot").strip()
    headers = [
        f"--gcc-install-dir={library}",
        f"--sysroot={sysroot}",
        f"-isystem{sys.prefix}/include",
    ]
    return [*headers, "-Wno-unknown-warning-option"]


def flags_for(entry: dict[str, str], build: Path) -> list[str]:
    if not entry["file"].endswith(".cu"):
        return [f"-p={build}"]
    # Clang does not know nvcc's flags.
    toolkit = Path(shlex.split(entry["command"])[0]).parent.parent
    return ["--", "-std=c++20", f"-I{ROOT}/lib", "--cuda-host-only", f"--cuda-path={toolkit}"]


def main(build: Path, cache: Path) -> int:
    cache.mkdir(parents=True, exist_ok=True)
    version = re.findall(r"version \S+", output_of("clang-tidy", "--version"))
    inputs = inputs_by_object(build)
    tidy = ["clang-tidy", "--quiet", *(f"--extra-arg={flag}" for flag in compiler_flags())]

    def check(entry: dict[str, str]) -> bool:
        key = hashlib.sha256(f"{version}{entry['command']}".replace(str(ROOT), "").encode())
        configurations = [folder / ".clang-tidy" for folder in Path(entry["file"]).parents]
        for file in [*filter(Path.exists, configurations), *inputs[build / entry["output"]]]:
            key.update(digest_of(file))
        verdict = cache / key.hexdigest()
        if not verdict.exists():
            done = subprocess.run(
                [*tidy, entry["file"], *flags_for(entry, build)],
                capture_output=True,
                text=True,
                check=False,
            )
            if done.returncode != 0:
                print(done.stdout or done.stderr, flush=True)
                return False
            verdict.touch()
        return True

    entries = json.loads((build / "compile_commands.json").read_bytes())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = list(pool.map(check, entries)).count(False)
    print(f"clang-tidy: {len(entries)} files, {failed} with findings")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2])))
