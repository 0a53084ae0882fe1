"""Draws miftah's ratio to the best peer, one bar per row, as SVG."""

import math
from collections.abc import Sequence
from html import escape

from results import Result

WIDTH, LEFT, RIGHT, TOP, LINE = 860, 210, 90, 84, 18
LONGEST = 8  # longer bars are cut here; their labels give the true ratio
COLOURS = {True: "#2a6fb0", False: "#d9822b", None: "#a0a6ad"}


def text(x: float, y: float, words: str, anchor: str = "start", size: int = 12) -> str:
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}" font-size="{size}">{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def as_svg(results: Sequence[Result]) -> str:
    bars = [(result, result.ratio) for result in results if result.ratio is not None]
    end = min(LONGEST, math.ceil(max([1, *(max(ratio, row.wanted_ratio or 0) for row, ratio in bars)])))
    unit = (WIDTH - LEFT - RIGHT) / end
    height = TOP + LINE * len(bars) + 16
    shapes = [box(0, 0, WIDTH, height, "white"),
              text(16, 26, "miftah over the best peer in each row (1x is level, longer is better)", size=16)]
    legend = [("goal met", COLOURS[True], 12), ("short of the goal", COLOURS[False], 12),
              ("no goal", COLOURS[None], 12), ("the goal", "black", 2)]
    for place, (label, colour, width) in enumerate(legend):
        x = LEFT + 140 * place
        shapes += [box(x - width + 12, 40, width, 12, colour), text(x + 18, 50, label)]
    for times in range(end + 1):
        rule = LEFT + times * unit
        shapes += [box(rule, TOP - 4, 1, LINE * len(bars) + 4, "#888" if times == 1 else "#ddd"),
                   text(rule, TOP - 9, f"{times}x", "middle")]
    for line, (result, ratio) in enumerate(bars):
        y, length, goal = TOP + LINE * line, min(ratio, end) * unit, (result.wanted_ratio or 0) * unit
        shapes += [text(LEFT - 8, y + 11, result.name, "end"),
                   box(LEFT, y + 1, length, 12, COLOURS[result.met]),
                   text(WIDTH - 16, y + 11, result.ratio_text, "end")]
        if goal:
            shapes.append(box(LEFT + goal - 1, y - 1, 2, 16, "black"))
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
                      f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif">', *shapes, "</svg>\n"])
