"""Takes figures in rounds, and prints each contestant's median and range."""

import statistics
from typing import Callable, Mapping, Sequence

Figures = dict[str, list[float]]  # Each contestant's, by round.
taken: dict[str, Figures] = {}  # By title, for the chart.


def compare_together(
    title: str, rounds: int, names: Sequence[str], trial: Callable[[], list[float]], warm_up: bool = True
) -> Figures:
    """`trial` gives a figure for each name."""
    if warm_up:
        trial()
    figures = taken[title] = {name: list(row) for name, row in zip(names, zip(*(trial() for _ in range(rounds))))}
    print(f"\n{title}")
    for name, row in figures.items():
        print(f"  {name:22} {short(statistics.median(row)):>8}   {short(min(row))} to {short(max(row))}")
    return figures


def compare(title: str, rounds: int, trials: Mapping[str, Callable[[], float]], warm_up: bool = True) -> Figures:
    return compare_together(title, rounds, list(trials), lambda: [trial() for trial in trials.values()], warm_up)


def short(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"


def ratio(figures: Figures, name: str, rivals: Sequence[str]) -> None:
    """Round by round, against the rival with the largest median."""
    best = max(rivals, key=lambda rival: statistics.median(figures[rival]))
    ratios = [ours / max(theirs, 1e-9) for ours, theirs in zip(figures[name], figures[best])]
    print(f"  {name} / {best}: {statistics.median(ratios):.2f}   {min(ratios):.2f} to {max(ratios):.2f}", flush=True)
