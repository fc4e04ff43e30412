"""What a workload reports, and the table of it."""

from dataclasses import asdict, dataclass
from typing import Literal

from rich.table import Table

Unit = Literal["s", "/s", "MiB", "calls", "x"]


@dataclass(frozen=True)
class Figure:
    """One measurement. Its target is `times_better` than the peer, or a value of `at_most`."""

    name: str
    value: float
    unit: Unit = "s"
    peer: str | None = None
    peer_value: float | None = None
    times_better: float | None = None
    at_most: float | None = None

    @property
    def ratio(self) -> float | None:
        """Above 1 when Trialbook is ahead."""
        if self.peer_value is None:
            return None
        return self.value / self.peer_value if self.unit == "/s" else self.peer_value / self.value

    @property
    def met(self) -> bool | None:
        if self.at_most is not None:
            return self.value <= self.at_most
        if self.times_better is None or self.ratio is None:
            return None
        return self.ratio >= self.times_better

    @property
    def target(self) -> str:
        if self.at_most is not None:
            return f"<= {self.show(self.at_most)}"
        return "" if self.times_better is None else f">= {self.times_better:g}x"

    def show(self, value: float) -> str:
        match self.unit:
            case "s":
                return f"{value * 1000:.1f} ms" if value < 1 else f"{value:.2f} s"
            case "x":
                return f"{value:.1f}x"
            case "/s":
                return f"{value:,.0f}/s"
            case _:
                return f"{value:,.0f} {self.unit}"

    def as_json(self) -> dict[str, object]:
        return asdict(self) | {"ratio": self.ratio, "met": self.met}


def table(figures: list[Figure]) -> Table:
    rows = Table("Work", "Trialbook", "Peer", "Ratio", "Target", "Met", box=None)
    for column in rows.columns[1:]:
        column.justify = "right"
    for figure in figures:
        peer_value = figure.peer_value
        rows.add_row(
            figure.name,
            figure.show(figure.value),
            "" if peer_value is None else f"{figure.show(peer_value)} {figure.peer}",
            "" if figure.ratio is None else f"{figure.ratio:.2f}x",
            figure.target,
            {True: "[green]yes", False: "[red]NO", None: ""}[figure.met],
        )
    return rows
