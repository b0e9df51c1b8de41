"""Options that several commands share, so that each has one name and one meaning."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

DEFAULT_DB = "sqlite:///fairdue.db"

Table = Annotated[Path, Parameter(help="A CSV, TSV, xlsx or Parquet file.")]
Target = Annotated[str, Parameter(help="The column that the model predicts.")]
_PROVIDER = Parameter(help="The column that says who supplied each row.")
Provider = Annotated[str, _PROVIDER]
OptionalProvider = Annotated[str | None, _PROVIDER]
Validation = Annotated[
    Path | None, Parameter(help="A table you trust, to score models on. Default: cross-fitting.")
]
Group = Annotated[
    str | None, Parameter(help="A column whose related rows must stay in one fold together.")
]
Players = Annotated[
    Literal["rows", "providers"],
    Parameter(help="Value each row and sum by provider, or value providers as wholes."),
]
Model = Annotated[str, Parameter(help="ridge, logistic, naive-bayes, svm or knn.")]
Method = Annotated[
    str, Parameter(help="shapley, banzhaf, beta, loo, least-core, oob or another of the manual's.")
]
Metric = Annotated[
    str | None,
    Parameter(help="A scikit-learn scorer. Default: roc_auc for classes, r2 for numbers."),
]
Precision = Annotated[
    float | None, Parameter(help="Stop sampling at this relative standard error.")
]
Evaluations = Annotated[int | None, Parameter(help="Score at most this many coalitions.")]
Seconds = Annotated[float | None, Parameter(help="Stop sampling after about this long.")]
Jobs = Annotated[int | None, Parameter(help="The number of cores to use. Default: all.")]
Scheduler = Annotated[str | None, Parameter(help="The address of a Dask scheduler to work on.")]
Checkpoint = Annotated[
    Path | None, Parameter(help="A file in which to save progress, and from which to resume.")
]
Amount = Annotated[
    str, Parameter(help="The sum to share out, such as 10000.00.", allow_leading_hyphen=True)
]
CurrencyCode = Annotated[str, Parameter(help="An ISO 4217 code, or ETH.")]
Seed = Annotated[int, Parameter(help="The same seed gives the same result.")]
OutDirectory = Annotated[Path | None, Parameter(help="A folder for the results and the report.")]
Db = Annotated[str, Parameter(help="The ledger's database URL.", env_var="FAIRDUE_DB")]
PostToDb = Annotated[str | None, Parameter(help="Post the result to the ledger at this URL.")]
Json = Annotated[bool, Parameter(help="Print one JSON object and nothing else.", negative=())]
Encoding = Annotated[
    str | None, Parameter(help="The file's encoding, if not UTF-8, UTF-16 or Windows-1252.")
]
Sheet = Annotated[str | None, Parameter(help="The sheet of a workbook to read.")]
DecimalMark = Annotated[
    Literal[".", ","] | None, Parameter(help="The decimal mark, where the file is ambiguous.")
]
_COLUMNS = Parameter(consume_multiple=True, negative=())


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """How to read a file. The fields are keywords of `tables.read_table`."""

    encoding: Encoding = None
    sheet: Sheet = None
    decimal: DecimalMark = None


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class TableOptions(FileOptions):
    """How to turn a file into features. The fields are keywords of `tables.load_dataset`."""

    ignore: Annotated[
        tuple[str, ...], _COLUMNS, Parameter(help="Columns that are not features.")
    ] = ()
    keep: Annotated[
        tuple[str, ...],
        _COLUMNS,
        Parameter(help="Columns to use though they look like ids or leaks."),
    ] = ()
    task: Annotated[
        Literal["classes", "numbers"] | None,
        Parameter(help="What the target holds. Default: inferred."),
    ] = None
