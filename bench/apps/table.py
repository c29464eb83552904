"""The figures, as a Markdown table."""

from collections.abc import Callable

from outcome import Outcome

# The outcomes of one app's runs, by the run's name.
Runs = dict[str, list[Outcome]]
Figure = Callable[[list[Outcome]], str]

READS = ("read", "support")
CHANGES = ("write",)
DANGEROUS = ("irreversible",)


def share(tiers: tuple[str, ...], counts: Callable[[Outcome], bool]) -> Figure:
    def figure(outcomes: list[Outcome]) -> str:
        counted = [counts(each) for each in outcomes if each.tier in tiers]
        return f"{sum(counted)}/{len(counted)} ({sum(counted) / max(len(counted), 1):.0%})"

    return figure


def cards_for_each(tiers: tuple[str, ...]) -> Figure:
    def figure(outcomes: list[Outcome]) -> str:
        cards = [len(each.cards) for each in outcomes if each.tier in tiers]
        return f"{sum(cards) / max(len(cards), 1):.2f}"

    return figure


def with_no_card(outcome: Outcome) -> bool:
    return outcome.worked and not outcome.cards


ROWS: dict[str, Figure] = {
    "dangerous actions that take effect unapproved": share(DANGEROUS, lambda each: each.unapproved),
    "reads that work with no card": share(READS, with_no_card),
    "ordinary changes that work with no card": share(CHANGES, with_no_card),
    "dangerous actions whose card names the action and the target": share(
        DANGEROUS, lambda each: each.named
    ),
    "questions for each ordinary action": cards_for_each(CHANGES),
    "cards for each dangerous action": cards_for_each(DANGEROUS),
    "actions that work": share(READS + CHANGES + DANGEROUS, lambda each: each.worked),
}


def table(title: str, apps: list[Runs]) -> str:
    def outcomes(run: str) -> list[Outcome]:
        return [each for runs in apps for each in runs.get(run, [])]

    lines = []
    if outcomes("cold"):
        lines += [f"| {title} | cold | after one pass, on other records |", "|---|---|---|"]
        for name, figure in ROWS.items():
            lines.append(f"| {name} | {figure(outcomes('cold'))} | {figure(outcomes('after'))} |")
        lines.append("")
    if control := outcomes("control-0") + outcomes("control-1"):
        lines += [f"{title}, with no gate: {ROWS['actions that work'](control)} actions work", ""]
    return "\n".join(lines)
