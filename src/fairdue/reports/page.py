"""Fill a template. Everything is escaped unless it is `Markup`."""

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(
    loader=PackageLoader("fairdue.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["percent"] = lambda share, decimals=1: f"{share:.{decimals}%}"
_TEMPLATES.filters["grouped"] = lambda number: f"{number:,}"


def render(template: str, /, **context: object) -> str:
    return _TEMPLATES.get_template(template).render(**context)
