"""`fairdue value`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from fairdue.cli import options
from fairdue.cli.terminal import print_json, print_line, print_notices, print_table, working
from fairdue.errors import InputError, check_group_or_validation

if TYPE_CHECKING:
    import polars as pl

    from fairdue.inputs import Inputs
    from fairdue.tables import Dataset
    from fairdue.valuation import Settings, Valuation

_ENDS = 10  # of a long list, so many are printed from each end
_INTERRUPTED = 130

OutFile = Annotated[
    Path | None,
    Parameter(help="A CSV, TSV, xlsx or Parquet file to write. The report goes beside it."),
]
Baseline = Annotated[
    float | None, Parameter(help="The score with no data. Default: that of an uninformed guess.")
]


def value(
    table: options.Table,
    /,
    *,
    target: Annotated[
        str | None, Parameter(help="The column that the model predicts. Entropy needs none.")
    ] = None,
    provider: options.OptionalProvider = None,
    players: options.Players = "rows",
    validation: options.Validation = None,
    group: options.Group = None,
    method: options.Method = "shapley",
    model: options.Model = "ridge",
    metric: options.Metric = None,
    beta: Annotated[
        tuple[float, float] | None, Parameter(help="Beta Shapley's two numbers. Default: 16 1.")
    ] = None,
    baseline: Baseline = None,
    estimator: Annotated[
        str, Parameter(help="Overrule the choice of estimator, with exact or walks, for instance.")
    ] = "auto",
    precision: options.Precision = None,
    evaluations: options.Evaluations = None,
    seconds: options.Seconds = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    checkpoint: options.Checkpoint = None,
    reading: options.TableOptions | None = None,
    out: OutFile = None,
    json: options.Json = False,
) -> int:
    """Work out what each row, or with --provider each provider, is worth to a model.

    Ctrl-C stops the sampling and gives the values so far.
    """
    from fairdue.api import value_inputs
    from fairdue.inputs import Inputs, implied_task
    from fairdue.running import open_run
    from fairdue.tables import check_output, load_dataset
    from fairdue.valuation import Settings

    settings = Settings(
        players=players,
        model=model,
        metric=metric,
        method=method,
        beta=beta,
        baseline=baseline,
        estimator=estimator,
        evaluations=evaluations,
        seconds=seconds,
        precision=precision,
        seed=seed,
    )
    if target is None and method != "entropy":
        raise InputError("Name the column that the model predicts with --target.")
    check_group_or_validation(group, validation)
    if out is not None:
        check_output(out, [table, validation, checkpoint])
    reading = reading or options.TableOptions()
    keywords = asdict(reading)
    keywords["task"] = reading.task or implied_task(settings)
    with working("Valuing") as progress:
        dataset = load_dataset(table, target=target, provider=provider, group=group, **keywords)
        inputs = Inputs.of_dataset(dataset, validation)
        with open_run(
            settings,
            inputs,
            jobs=jobs,
            scheduler=scheduler,
            checkpoint=checkpoint,
            progress=progress,
        ) as run:
            valuation = value_inputs(inputs, settings, run)
    if out is not None:
        valuation = _save(out, dataset, inputs, settings, valuation)
    if json:
        print_json(_as_json(dataset, valuation))
    else:
        _print(dataset, valuation, out)
    return _INTERRUPTED if valuation.interrupted else 0


def _save(
    out: Path, dataset: "Dataset", inputs: "Inputs", settings: "Settings", valuation: "Valuation"
) -> "Valuation":
    from fairdue.files import write_files
    from fairdue.reports.value import value_frame, value_report
    from fairdue.tables import annotated, table_bytes
    from fairdue.valuation.curves import Trainer, removal_curves

    curves = None
    if inputs.y is not None and not valuation.interrupted:
        trainer = Trainer(inputs.X, inputs.y, inputs.labels, settings)
        try:
            with working("Removing rows") as progress:
                splits = inputs.splits(settings.seed)
                curves = removal_curves(trainer, splits, valuation, inputs.providers, progress)
        except (KeyboardInterrupt, InputError) as stop:  # the values are worth saving all the same
            notice = f"The report has no removal curves. {str(stop) or 'They were interrupted.'}"
            valuation = replace(valuation, notices=(*valuation.notices, notice))
    frame = value_frame(dataset, valuation)
    if dataset.providers is None:
        frame = annotated(dataset.table, dataset.rows, frame.select("value", "stderr"), out)
    report = value_report(dataset, valuation, curves, model=str(settings.model))
    write_files(out.parent, {out.name: table_bytes(frame, out), f"{out.stem}.html": report})
    return valuation


def _as_json(dataset: "Dataset", valuation: "Valuation") -> dict[str, Any]:
    from fairdue.reports.value import value_frame

    is_scored = len(valuation.scores) > 0
    return {
        "method": valuation.method,
        "metric": valuation.metric,
        "exact": bool(valuation.exact),
        "interrupted": bool(valuation.interrupted),
        "evaluations": int(valuation.evaluations),
        "score": float(valuation.scores.mean()) if is_scored else None,
        "baseline": float(valuation.baselines.mean()) if len(valuation.baselines) else None,
        "notices": list(valuation.notices),
        "values": value_frame(dataset, valuation).to_dicts(),
    }


def _print(dataset: "Dataset", valuation: "Valuation", out: Path | None) -> None:
    from fairdue.reports.value import figure, summary, value_frame

    frame = value_frame(dataset, valuation).sort("value", descending=True, maintain_order=True)
    if dataset.providers is None:
        headers, frame = [dataset.table.unit.capitalize()], frame.drop("row")
    else:
        headers = ["Provider", "Rows"]

    def lines(part: "pl.DataFrame") -> list[list[object]]:
        return [[*row[:-2], figure(row[-2]), figure(row[-1])] for row in part.iter_rows()]

    rows: list[list[object]]
    if frame.height > (2 if dataset.providers is None else 10) * _ENDS:
        rows = [*lines(frame.head(_ENDS)), ["..."], *lines(frame.tail(_ENDS))]
    else:
        rows = lines(frame)
    print_line(summary(dataset, valuation))
    print_table([*headers, "Value", "Standard error"], rows)
    print_notices(valuation.notices)
    if out is not None:
        print_line(f"Wrote {out} and {out.with_suffix('.html')}.")
    elif len(rows) != frame.height:
        print_line("For every value, and a report, add --out values.csv.")
