"""Draws a results file as an SVG chart of ratios."""

import json
import math
from html import escape

from bench.report import format_time
from support.sessions import DELTA_SPARK, OCHRE

WIDTH, LEFT, RIGHT, TOP, ROW = 880, 220, 670, 64, 26


def text(x, y, content, anchor="start", style=""):
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}" {style}>{escape(content)}</text>'


def draw(results_file):
    """One bar a workload, on a logarithmic axis, drawn from 1× so that a loss points left."""
    results = json.loads(results_file.read_text())
    times = {
        name: (sides[DELTA_SPARK]["seconds"], sides[OCHRE]["seconds"])
        for name, sides in results["workloads"].items()
        if len(sides) == 2
    }
    if not times:
        return None
    ratios = [theirs / ours for theirs, ours in times.values()]
    low, high = math.log(min(1, *ratios)), math.log(max(2, *ratios))
    bottom = TOP + ROW * len(times)

    def x(ratio):
        return LEFT + (RIGHT - LEFT) * (math.log(ratio) - low) / (high - low)

    muted, bold = 'fill="#666"', 'font-weight="bold"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 56}" '
        'font-family="sans-serif" font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(
            16, 28, "Ochre's speed as a multiple of delta-spark's", style=f'font-size="17" {bold}'
        ),
        text(WIDTH - 16, TOP - 10, "delta-spark → Ochre", "end", muted),
        text(16, bottom + 44, f"Scale {results['scale']:g} on {results['machine']}", style=muted),
    ]
    for tick in (step * 10**power for power in range(4) for step in (1, 2, 5)):
        if math.log(tick) <= high:
            parts.append(f'<path d="M{x(tick):.0f} {TOP}V{bottom}" stroke="#ddd"/>')
            parts.append(text(x(tick), bottom + 18, f"{tick}×", "middle", muted))
    for row, (name, (theirs, ours)) in enumerate(times.items()):
        y, (start, end) = TOP + row * ROW, sorted([x(1), x(theirs / ours)])
        parts += [
            text(LEFT - 10, y + 17, name, "end"),
            f'<rect x="{start:.0f}" y="{y + 4}" width="{max(1, end - start):.0f}" height="18" '
            'fill="#cc7722"/>',
            text(end + 6, y + 17, f"{theirs / ours:.1f}×", style=bold),
            text(WIDTH - 16, y + 17, f"{format_time(theirs)} → {format_time(ours)}", "end", muted),
        ]
    return "\n".join([*parts, "</svg>", ""])
