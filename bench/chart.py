"""Requests a second, as bars in SVG."""

from html import escape

LEFT, BAR, ROW = 130, 440, 22


def svg(results: dict[str, dict[str, dict[str, float]]]) -> str:
    parts, y = [], 4
    for workload, rows in results.items():
        rates = {name: row["per second"] for name, row in rows.items() if "per second" in row}
        if not rates:
            continue
        y += ROW + 8
        parts.append(f'<text x="12" y="{y}" font-weight="bold">{escape(workload)} a second</text>')
        for name, rate in rates.items():
            y += ROW
            width = round(BAR * rate / max(rates.values()))
            colour = "#1f6feb" if name.startswith("writegate") else "#9aa4af"
            parts += [
                f'<text x="{LEFT - 8}" y="{y}" text-anchor="end">{escape(name)}</text>',
                f'<rect x="{LEFT}" y="{y - 13}" width="{width}" height="16" fill="{colour}"/>',
                f'<text x="{LEFT + width + 6}" y="{y}">{rate:,.0f}</text>',
            ]
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + BAR + 70}" height="{y + 16}"'
        ' font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"])
