"""The results as Markdown."""

HEADINGS = ["Row", "Unit", "Brood", "Against", "Ratio", "Spread", "Target", "Other peers"]


def figure(value):
    """Three significant digits, without an exponent."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def cells(line):
    against = ratio = spread = target = ""
    if "peer" in line:
        against = f"{line['peer']} {figure(line['theirs'])}"
        ratio = f"{line['ratio']:.2f}x"
        low, high = line["spread"]
        spread = f"{low:.2f}–{high:.2f}" if low != high else ""
    if "target" in line:
        target = line["target"] + (" met" if line["met"] else " **missed**")
    others = ", ".join(f"{name} {figure(value)}" for name, value in line.get("others", {}).items())
    return [line["name"], line["unit"], figure(line["ours"]), against, ratio, spread, target, others]


def table(lines):
    """Lays the lines out in aligned columns, and leaves out the empty ones."""
    columns = [column for column in zip(HEADINGS, *map(cells, lines)) if any(column[1:])]
    columns = [[cell.replace("|", r"\|") for cell in column] for column in columns]
    widths = [max(map(len, column)) for column in columns]
    heading, *body = [map(str.ljust, row, widths) for row in zip(*columns)]
    rule = ["-" * width for width in widths]
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, rule, *body])


def markdown(results):
    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    parts = [f"Measured on {results['machine']}.", f"Versions: {versions}."]
    for family in results["families"]:
        parts += [f"### {family['title']}", family["about"], table(family["lines"])]
    for heading in ["skipped", "failed"]:
        if results[heading]:
            parts += [f"### {heading.title()}", "\n".join(f"- {why}" for why in results[heading])]
    return "\n\n".join(part for part in parts if part) + "\n"
