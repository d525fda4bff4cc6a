"""A student's Markdown, maths and pictures as HTML that is safe to show, and needs no network.

HTML that a student typed is shown as text, but for `<img>`, `<br>`, `<sub>` and `<sup>`.
"""

import base64
import html
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

import nh3
from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup, escape
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin

from graders._course.model import untrusted
from graders._course.model.notebook import GradedNotebook, typed
from graders._course.model.untrusted import Json

FORMULA_CHARACTERS = 2_000
NO_ANSWER = Markup('<p class="aside">No answer.</p>')

_MEDIA_TYPES = {"jpg": "jpeg", "svg": "svg+xml"}  # in an <img>, an SVG runs no script
_WEB = re.compile("https?://")
_ASKED = re.compile(r"^(?=\*\*Question)", re.MULTILINE)
_MACRO = re.compile(r"\\(def|let|(re)?new(command|environment)|DeclareMathOperator)(?![a-zA-Z])")
_TAG = re.compile(
    r"""<img\s[^<>]{0,200}?\bsrc=["']?(?P<src>(?<=["'])[^"'<>]+|[^\s"'<>]+)[^<>]{0,200}>"""
    r"|<(?P<plain>br|/?su[bp]) ?/?>",
    re.IGNORECASE,
)
_PICTURE_TARGET = re.compile(
    r"^(attachment:|data:image/|https?://)|\.(png|jpe?g|gif|webp|svg)$", re.IGNORECASE
)
_MATHML = (
    "math mrow mi mn mo mtext mspace msub msup msubsup mfrac msqrt mroot mover munder munderover "
    "mtable mtr mtd mstyle mpadded mphantom menclose"
)
_MATHML_ATTRIBUTES = (
    "display displaystyle mathvariant stretchy fence form accent linethickness columnalign "
    "movablelimits lspace rspace"
)
_HTML = (
    "p br hr h3 h4 h5 h6 em strong s sub sup code pre blockquote ul ol li a img span div "
    "table thead tbody tr th td"
)


def cell(saved: Json, notebook: GradedNotebook) -> Markup:
    """A Markdown cell of a notebook."""
    return markdown(typed(saved), saved.get("attachments"), notebook)


def question(prompt: Json, release: GradedNotebook) -> Markup:
    """What a lesson's Markdown cell asks."""
    return markdown(question_text(prompt), prompt.get("attachments"), release)


def question_text(prompt: Json) -> str:
    """All from the cell's last bold "Question" on; without one, the whole cell."""
    return _ASKED.split(untrusted.joined(prompt.get("source")))[-1]


def markdown(
    text: str, attachments: Json | None = None, notebook: GradedNotebook | None = None
) -> Markup:
    """Render `text`. Its pictures are a cell's `attachments`, or lie beside the `notebook`."""
    text = untrusted.cut(text)
    if not attachments and "![" not in text and "<" not in text:
        return _without_pictures(text)
    return _render(text, _Pictures(attachments or {}, notebook))


class _Pictures:
    """Finds the pictures of one text, within one allowance of bytes."""

    def __init__(self, attachments: Json, notebook: GradedNotebook | None) -> None:
        self._attachments, self._notebook = attachments, notebook
        self._room = untrusted.PICTURE_BYTES

    def address(self, target: str) -> str | None:
        """The picture as a data: address; None if it was not handed in, or is too large."""
        if target.startswith("attachment:"):
            name = unquote(target.removeprefix("attachment:"))
            image = untrusted.image(self._attachments.get(name))
            found = image.popitem() if image else None
        elif inline := untrusted.INLINE_PICTURE.fullmatch(target):
            found = inline[1], inline[2]
        else:
            found = None if _WEB.match(target) else self._file(target)
        self._room -= len(found[1]) if found else 0
        return f"data:{found[0]};base64,{found[1]}" if found and self._room >= 0 else None

    def _file(self, target: str) -> tuple[str, str] | None:
        file = self._notebook.picture(target) if self._notebook else None
        if file is None or file.stat().st_size > self._room:
            return None
        kind = file.suffix[1:].lower()
        return f"image/{_MEDIA_TYPES.get(kind, kind)}", base64.b64encode(file.read_bytes()).decode()


def _render(text: str, pictures: _Pictures) -> Markup:
    env = {"pictures": pictures}
    tokens = _parser().parse(text, env)
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):  # below the page's own headings
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
    rendered = _parser().renderer.render(tokens, _parser().options, env)
    return Markup(f'<div class="prose">{_CLEANER.clean(rendered)}</div>')


@lru_cache(maxsize=256)  # a question's text is the same on every page
def _without_pictures(text: str) -> Markup:
    return _render(text, _Pictures({}, None))


def _formula(latex: str, options: Mapping[str, Any]) -> str:
    """MathML, or else the source. Macros are not expanded, as they can grow without bound."""
    display = "block" if options.get("display_mode") else "inline"
    if len(latex) <= FORMULA_CHARACTERS and not _MACRO.search(latex):
        with suppress(Exception):  # its errors share no base class
            root = convert_to_element(latex, display=display)
            for element in root.iter():
                element.text = element.text and html.unescape(element.text)
            return ElementTree.tostring(root, encoding="unicode")
    return f"<code>{escape(latex)}</code>"


def _image(_: object, tokens: Sequence[Token], index: int, options: object, env: Any) -> str:
    token = tokens[index]
    target = str(token.attrs["src"])
    if address := env["pictures"].address(target):
        return Markup('<img alt="{}" src="{}">').format(token.content or "A picture", address)
    why = "is on the web" if _WEB.match(target) else "is missing or too large"
    return Markup("<em>[The picture {} {}.]</em>").format(unquote(target)[:200], why)


def _harmless_tag(state: StateInline, silent: bool) -> bool:
    if not (match := _TAG.match(state.src, state.pos, state.posMax)):
        return False
    if match["src"] and not _PICTURE_TARGET.search(match["src"]):
        return False
    if not silent and match["src"]:
        state.push("image", "img", 0).attrs = {"src": match["src"]}
    elif not silent:
        state.push("html_inline", "", 0).content = f"<{match['plain']}>"
    state.pos = match.end()
    return True


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    parser.use(dollarmath_plugin, allow_labels=False, double_inline=True, renderer=_formula)
    parser.use(amsmath_plugin, renderer=lambda latex: _formula(latex, {"display_mode": True}))
    parser.inline.ruler.before("autolink", "harmless_tag", _harmless_tag)
    parser.add_render_rule("image", _image)
    return parser


# A second guard: nothing but these tags gets out, whatever the libraries above made.
_CLEANER = nh3.Cleaner(
    tags={*_HTML.split(), *_MATHML.split()},
    attributes={tag: set(_MATHML_ATTRIBUTES.split()) for tag in _MATHML.split()}
    | {"a": {"href"}, "img": {"src", "alt"}, "ol": {"start"}, "mspace": {"width"}},
    attribute_filter=lambda _, name, to: to if name != "href" or _WEB.match(to) else None,
    url_schemes={"http", "https", "data"},
    set_tag_attribute_values={"a": {"target": "_blank"}},
)
