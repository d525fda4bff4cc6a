"""The pages' templates, which escape all that they are given."""

import base64
import gzip
import hashlib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

from graders._course.lms.results import number

_TEMPLATES = files(__package__) / "templates"


@dataclass(frozen=True)
class Scripts:
    """What draws figures. plotly.js travels gzipped, at under half the size."""

    html: bytes
    hashes: str  # the only scripts that a page may run


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


@cache
def scripts() -> Scripts:
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_bytes()
    loader = (_TEMPLATES / "figures.js").read_text(encoding="utf-8").encode()
    packed = _base64(gzip.compress(plotly, compresslevel=3, mtime=0))
    html = (
        f'<script id="plotly" type="text/plain">{packed}</script><script>{loader.decode()}</script>'
    )
    digests = (hashlib.sha256(script).digest() for script in (plotly, loader))
    return Scripts(html.encode(), " ".join(f"'sha256-{_base64(digest)}'" for digest in digests))


@cache
def version() -> str:
    """Changes with the templates."""
    paths = sorted(_TEMPLATES.iterdir(), key=lambda path: path.name)
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        auto_reload=False,
    )
    environment.filters["number"] = number
    return environment


def render(template: str, **values: Any) -> bytes:
    return _environment().get_template(template).render(values).encode("utf-8", "replace")
