"""What a section of the page holds, and the page itself. The template escapes all text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jinja2
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from sumtrans._report.claims import Claim
from sumtrans._report.subject import Subject


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Section:
    """One analysis. Its blocks are paragraphs, tables and figures, in order."""

    title: str
    blocks: Sequence[str | Table | go.Figure]
    claims: Sequence[Claim] = ()


def render(subject: Subject, sections: Sequence[Section]) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["table"] = lambda block: isinstance(block, Table)
    page = environment.get_template("page.html").render(
        subject=subject, sections=sections, plotly=get_plotlyjs()
    )
    return page.encode("utf-8", "replace")  # a file's name need not be valid Unicode
