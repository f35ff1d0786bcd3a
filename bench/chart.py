"""Draws figures as SVG: a panel of bars for each comparison, with a whisker over the range of the rounds."""

import statistics
from html import escape
from typing import Mapping

from table import Figures, short

PANEL, LABELS, BARS, ROW = 440, 100, 250, 22
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #24292f } .title { font-weight: 600 } .name { text-anchor: end }
rect { fill: #afb8c1 } .ours { fill: #0969da } .paper { fill: #fff } line { stroke: #24292f }
"""


def panel(title: str, figures: Figures) -> str:
    scale = BARS / max(max(*row, 1e-9) for row in figures.values())
    parts = [f'<text class="title" x="12" y="{ROW}">{escape(title)}</text>']
    for number, (name, row) in enumerate(figures.items()):
        middle, median = ROW * (number + 1.8), statistics.median(row)
        least, most = LABELS + scale * min(row), LABELS + scale * max(row)
        parts += [
            f'<text class="name" x="{LABELS - 8}" y="{middle + 4:.0f}">{escape(name)}</text>',
            f'<rect class="{"ours" * (name == "Outgate")}" x="{LABELS}" y="{middle - 8:.0f}"'
            f' width="{scale * median:.0f}" height="16"/>',
            f'<line x1="{least:.0f}" x2="{most:.0f}" y1="{middle:.0f}" y2="{middle:.0f}"/>',
            f'<text x="{most + 6:.0f}" y="{middle + 4:.0f}">{short(median)}</text>',
        ]
    return "\n".join(parts)


def draw(comparisons: Mapping[str, Figures]) -> str:
    listed, groups, top = list(comparisons.items()), [], 0
    for pair in (listed[start : start + 2] for start in range(0, len(listed), 2)):
        groups += [f'<g transform="translate({PANEL * n} {top})">{panel(*one)}</g>' for n, one in enumerate(pair)]
        top += ROW * (2 + max(len(figures) for _, figures in pair))
    size = f'width="{2 * PANEL}" height="{top}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size}><style>{STYLE}</style><rect class="paper" {size}/>'
    return "\n".join([start, *groups, "</svg>", ""])
