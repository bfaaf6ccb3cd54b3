"""The ratios as an SVG bar chart, on a logarithmic axis so that wins and losses look alike."""

import math
from html import escape

from .table import figure

WIDTH, LEFT, RIGHT = 900, 160, 570
TOP, STEP, BAR = 84, 22, 14
INK, FAINT, GRID, MET, MISSED = "#1f2328", "#59636e", "#d8dee4", "#1f6feb", "#d4760a"


def text(x, y, words, fill=INK, anchor="start", extra=""):
    place = f'x="{x:.1f}" y="{y}" text-anchor="{anchor}"'
    return f'<text {place} fill="{fill}" {extra}>{escape(words)}</text>'


def stroke(x1, y1, x2, y2, colour, width=1):
    ends = f'x1="{x1:.1f}" y1="{y1}" x2="{x2:.1f}" y2="{y2}"'
    return f'<line {ends} stroke="{colour}" stroke-width="{width}"/>'


def target_mark(x, y):
    return f'<path d="M{x:.1f} {y - 5}l4 5-4 5-4-5z" fill="white" stroke="{INK}"/>'


def legend(y):
    return [
        stroke(16, y, 34, y, MET, 10),
        text(40, y + 4, "target met", FAINT),
        stroke(126, y, 144, y, MISSED, 10),
        text(150, y + 4, "target missed", FAINT),
        target_mark(260, y),
        text(270, y + 4, "target", FAINT),
        stroke(330, y, 350, y, INK),
        text(356, y + 4, "range of the rounds", FAINT),
    ]


def bar(line, y, x_of):
    low, high = line["spread"]
    versus = f"{figure(line['ours'])} vs {line['peer']} {figure(line['theirs'])} {line['unit']}"
    shapes = [
        text(LEFT - 12, y + 4, line["name"], anchor="end"),
        stroke(x_of(1), y, x_of(line["ratio"]), y, MET if line.get("met", True) else MISSED, BAR),
        stroke(x_of(low), y, x_of(high), y, INK),
        text(RIGHT + 50, y + 4, f"{line['ratio']:.2f}x", anchor="end", extra='font-weight="600"'),
        text(RIGHT + 60, y + 4, versus, FAINT, extra='font-size="11"'),
    ]
    if "target_ratio" in line:
        shapes.append(target_mark(x_of(line["target_ratio"]), y))
    return shapes


def svg(results):
    """Returns the chart of the rows that ask to be in it."""
    lines = [line for family in results["families"] for line in family["lines"]]
    lines = [line for line in lines if line["chart"] and "ratio" in line]
    extremes = [1, 2] + [ratio for line in lines for ratio in (line["ratio"], *line["spread"])]
    least, most = math.floor(math.log2(min(extremes))), math.ceil(math.log2(max(extremes)))
    bottom = TOP + STEP * len(lines)

    def x_of(ratio):
        return LEFT + (RIGHT - LEFT) * (math.log2(ratio) - least) / (most - least)

    title = "How many times better Brood does than the peer in each row"
    shapes = [
        f"<title>{title}</title>",
        '<rect width="100%" height="100%" rx="6" fill="white"/>',
        text(16, 26, title, extra='font-size="16" font-weight="600"'),
        text(16, 45, results["machine"], FAINT),
    ]
    for ratio in (2.0**power for power in range(least, most + 1)):
        shapes.append(stroke(x_of(ratio), TOP - 6, x_of(ratio), bottom, INK if ratio == 1 else GRID))
        shapes.append(text(x_of(ratio), TOP - 12, f"{ratio:g}x", FAINT, "middle"))
    for index, line in enumerate(lines):
        shapes += bar(line, TOP + STEP * index + STEP // 2, x_of)
    shapes += legend(bottom + 20)
    size = f'width="{WIDTH}" height="{bottom + 40}" viewBox="0 0 {WIDTH} {bottom + 40}"'
    font = 'font-family="Helvetica, Arial, sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>', *shapes, "</svg>\n"])
