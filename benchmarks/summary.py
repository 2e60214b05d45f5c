"""Prints the ratios that the other benchmarks recorded, and draws the speeds into an SVG file."""

import json
import sys
from pathlib import Path
from typing import Any

import matplotlib
from harness import FIGURES
from matplotlib.figure import Figure

type Row = tuple[str, str, dict[str, Any]]


def is_met(figure: dict[str, Any]) -> bool:
    ratio, goal = figure["ratio"], figure["goal"]
    return bool(ratio <= goal if figure["at_most"] else ratio >= goal)


def draw(rows: list[Row], file: Path) -> None:
    chart = Figure(figsize=(9, 0.22 * len(rows) + 0.8), layout="constrained")
    axes = chart.subplots()
    places, figures = range(len(rows)), [figure for _, _, figure in rows]
    axes.barh(places, [figure["ratio"] - 1 for figure in figures], left=1, color="#2a7ab0")
    names = [f"{work} / {beside}:  {figure['ratio']:.2f}×" for work, beside, figure in rows]
    axes.set_yticks(places, names, fontsize=8)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_xlabel("VIVA's speed", fontsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "viva"}):
        chart.savefig(file, metadata={"Date": None})


def main() -> None:
    figures = json.loads(FIGURES.read_bytes())
    rows = [(work, beside, figures[work][beside]) for work in figures for beside in figures[work]]
    print("| Work | Beside | VIVA | Goal |\n|---|---|---|---|")
    shown = None
    for work, beside, figure in rows:
        goal = f"{'at most ' if figure['at_most'] else ''}{figure['goal']:g}×"
        verdict = "" if is_met(figure) else ", **missed**"
        name, shown = work if work != shown else "", work
        print(f"| {name} | {beside} | {figure['ratio']:.2f}× | {goal}{verdict} |")
    draw([row for row in rows if not row[2]["at_most"]], Path(sys.argv[1]))


if __name__ == "__main__":
    main()
