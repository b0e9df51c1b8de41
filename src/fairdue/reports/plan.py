"""A plan in words, tables and charts, for the terminal and for its page."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from fairdue.mechanisms import Participant, Plan
from fairdue.mechanisms.sweeping import Sweep
from fairdue.reports.charts import chart
from fairdue.reports.page import render

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Table = tuple[list[str], list[list[str]]]

_BARS = 30
ROWS = 2000  # in a table; the JSON has all
_UNITS = {"total_speed": "samples/s", "intensity": "money/sample", "price": "money/unit"}
_RULES = {
    "reward": "The organiser posts one reward. Devices share it in proportion to their speed.",
    "quantity": "Each node chooses how much to supply. The price falls as the total grows.",
    "redistribution": "Those who put in less than the average pay those who put in more.",
    "auction": "Winners are paid the highest bid with which they would still have won.",
    "contract": "Each row is one contract of the menu. Its figures are for one participant.",
}


def facts(plan: Plan) -> list[tuple[str, str]]:
    paid = f"{plan.currency.format(plan.outlay)} {plan.currency.code}"
    bound = [] if plan.certificate is None else [("Certificate", f"{plan.certificate:.2g}")]
    return [
        *((_label(name), _figure(value)) for name, value in plan.totals.items() if name != "spent"),
        ("Organiser pays", paid),
        ("Nash gap", f"{plan.nash_gap:.3g}"),
        *bound,
        ("Budget balances", _yes(plan.budget_balanced)),
        ("Nobody loses by taking part", _yes(plan.individually_rational)),
    ]


def participant_table(plan: Plan) -> Table:
    first, code = plan.participants[0], plan.currency.code
    columns: dict[str, Callable[[Participant], Any]] = {"Name": lambda p: p.name}
    if plan.game == "redistribution":
        columns["Data used"] = lambda p: f"{p.fraction:.1%}"
    else:
        columns["Takes part"] = lambda p: _yes(p.fraction > 0)
    if first.frequency is not None:
        columns["GHz"] = lambda p: _figure((p.frequency or 0) / 1e9, 4)
    if first.quantity is not None:
        columns["Quantity"] = lambda p: _figure(p.quantity or 0)
    for resource in first.resources or ():
        columns[f"Uses {resource}"] = lambda p, r=resource: _figure(p.resources[r])  # type: ignore[misc]
    columns[f"Receives ({code})"] = lambda p: plan.currency.format(p.amount)
    columns[f"Payoff ({code})"] = lambda p: f"{p.payoff:z.{min(plan.currency.decimals + 2, 8)}f}"
    return list(columns), [[cell(p) for cell in columns.values()] for p in plan.participants[:ROWS]]


def sweep_table(sweep: Sweep) -> Table:
    names = _figure_names(sweep)
    rows = []
    for point in sweep.points:
        cells = ["unsolved", *[""] * len(names)]
        if "figures" in point:
            cells = [_figure(point["figures"][name]) for name in names]
            cells.append(_yes(point["individually_rational"]))
        rows.append([_figure(point["value"]), *cells])
    return [_label(sweep.parameter), *map(_label, names), "Nobody loses"], rows


def plan_page(plan: Plan, sweep: Sweep | None = None) -> str:
    return render(
        "plan.html",
        plan=plan,
        rule=_RULES[plan.game],
        facts=facts(plan),
        table=participant_table(plan),
        bars=_bars(plan),
        shown=_BARS,
        sweep=sweep,
        sweep_table=sweep and sweep_table(sweep),
        sweep_charts=[_line(sweep, name) for name in _figure_names(sweep)] if sweep else [],
    )


def _bars(plan: Plan) -> Markup:
    people = sorted(plan.participants, key=lambda p: -p.payoff)[:_BARS]

    def draw(axes: "Axes") -> None:
        places = range(len(people))
        received = [p.amount / 10**plan.currency.decimals for p in people]
        axes.barh([at - 0.2 for at in places], received, 0.4, label="Receives")
        axes.barh([at + 0.2 for at in places], [p.payoff for p in people], 0.4, label="Payoff")
        axes.set_yticks(places, ["".join(filter(str.isprintable, p.name[:30])) for p in people])
        axes.invert_yaxis()
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))

    return chart(draw, x=plan.currency.code, y="", height=1 + 0.3 * len(people))


def _line(sweep: Sweep, name: str) -> Markup:
    def draw(axes: "Axes") -> None:
        heights = [point.get("figures", {}).get(name, float("nan")) for point in sweep.points]
        axes.plot([point["value"] for point in sweep.points], heights, marker=".")
        losing = [point for point in sweep.points if point.get("individually_rational") is False]
        if losing:
            places = [p["value"] for p in losing], [p["figures"][name] for p in losing]
            axes.plot(*places, "x", color="tab:red", label="Someone loses")
            axes.legend()

    return chart(draw, x=_label(sweep.parameter), y=_label(name), height=2.3)


def _figure_names(sweep: Sweep) -> list[str]:
    return list(next(point["figures"] for point in sweep.points if "figures" in point))


def _label(name: str) -> str:
    return name.replace("_", " ").capitalize() + (f" ({_UNITS[name]})" if name in _UNITS else "")


def _figure(value: float, digits: int = 6) -> str:
    return f"{value:z,.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:z,.{digits}g}"


def _yes(truth: bool) -> str:
    return "yes" if truth else "no"
