"""Takes turns among contestants, and prints their figures with a bar each."""

import statistics
from typing import Callable, Mapping, Sequence

WIDTH = 30


def compare(
    title: str, rounds: int, trials: Mapping[str, Callable[[], float]], warm_up: bool = True
) -> dict[str, float]:
    """Gives each one's median."""
    figures: dict[str, list[float]] = {name: [] for name in trials}
    for turn in range(0 if warm_up else 1, rounds + 1):
        for name, trial in trials.items():
            figure = trial()
            figures[name] += [figure] if turn else []
    medians = {name: statistics.median(taken) for name, taken in figures.items()}
    print(f"\n{title}")
    for name, taken in figures.items():
        bar = "#" * round(WIDTH * medians[name] / max(*medians.values(), 1e-9))
        print(f"  {name:22} {short(medians[name]):>8}  {bar:{WIDTH}}  {short(min(taken))} to {short(max(taken))}")
    return medians


def short(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"


def ratio(medians: Mapping[str, float], name: str, rivals: Sequence[str]) -> None:
    """Against the largest of the rivals."""
    best = max(rivals, key=lambda rival: medians[rival])
    print(f"  {name} / {best}: {medians[name] / medians[best]:.2f}", flush=True)
