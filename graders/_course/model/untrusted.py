"""What a marker may be shown of a student's cells: text, pictures and figures, never a script."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import quote

from graders._runner.notebook import Cell

PLOTLY = "application/vnd.plotly.v1+json"
IMAGES = ("image/png", "image/jpeg", "image/gif")
CELL_OUTPUT_CHARACTERS = 5_000
SOURCE_CHARACTERS = 100_000
PICTURE_BYTES = 20_000_000
INLINE_PICTURE = re.compile(r"data:(image/(?:png|jpeg|gif));base64,([A-Za-z0-9+/]+=*)")

Json = dict[str, Any]

_CUT = "\n[cut: too long]"
_BASE64 = re.compile(r"[A-Za-z0-9+/]+=*")
_NEW_PLOT = re.compile(r"""Plotly\.newPlot\(\s*["'][\w-]+["'],\s*(?=\[)""")
_ADD_FRAMES = re.compile(r"""Plotly\.addFrames\(\s*["'][\w-]+["'],\s*(?=\[)""")
_FENCED = re.compile(r"(`{3,}+)\n(.*)\n\1((?:\n\n!\[\]\(attachment:[\w.-]+\))*)", re.DOTALL)
_PLAIN_NAME = re.compile(r"[\w.-]+", re.ASCII)
_TAG = re.compile(r"(\w?)<[A-Za-z/!?]")
_LINK_TARGET = re.compile(r"\](?:\(|:)(?=[\s>]*(\S{0,200}))")
# Entities can spell anything. The rest are MathJax's ways to links and styles, and diagrams.
_ACTIVE = re.compile(
    r"&#|&bsol|href|mermaid|\\(mmlToken|require|unicode|style|def|let|(re)?new(comm|env))"
)


def cut(text: str, limit: int = SOURCE_CHARACTERS) -> str:
    kept = text[:limit].encode(errors="replace").decode()
    return kept + _CUT if len(text) > limit else kept


class CellFilter:
    """Lets through the harmless parts of one notebook's cells, with one allowance for pictures."""

    def __init__(self) -> None:
        self._room = PICTURE_BYTES

    @property
    def overflowed(self) -> bool:
        return self._room < 0

    def markdown(self, cells: Sequence[Cell]) -> Json:
        """The source and attachments of one cell. Text that might act is shown as it was typed."""
        texts, attachments = [], dict[str, Json]()
        for cell in cells:
            source, attached = _attach_inline_pictures(cell)
            text = cut(source)
            for name, bundle in list(attached.items())[:100]:
                if picture := self._within_allowance(image(bundle)):
                    free = _PLAIN_NAME.fullmatch(name) and name not in attachments
                    new = name if free else f"picture-{len(attachments)}"
                    attachments[new] = picture
                    for spelling in (name, quote(name, errors="replace")):
                        text = text.replace(f"(attachment:{spelling})", f"(attachment:{new})")
            texts.append(text)
        source = cut("\n\n".join(texts))
        if _might_act(source, attachments):
            pictures = "".join(f"\n\n![](attachment:{name})" for name in attachments)
            source = fenced(source) + pictures
        return {"source": source, **({"attachments": attachments} if attachments else {})}

    def outputs(self, cell: Cell) -> list[Json]:
        """What a code cell had printed, cut short, and then its pictures."""
        texts, pictures = [], []
        for output in (output for output in cell.outputs if isinstance(output, dict)):
            bundle = output["data"] if isinstance(output.get("data"), dict) else {}
            if picture := self._within_allowance(shown(bundle)):
                pictures.append({"output_type": "display_data", "data": picture, "metadata": {}})
            elif "ename" in output:
                texts.append(f"{joined(output['ename'])}: {joined(output.get('evalue'))}")
            else:
                texts.append(joined(output.get("text") or bundle.get("text/plain")))
        printed = "\n".join(filter(None, (text.rstrip("\n") for text in texts)))
        return [*([stream(cut(printed, CELL_OUTPUT_CHARACTERS))] if printed else []), *pictures]

    def _within_allowance(self, picture: Json | None) -> Json | None:
        for data in (picture or {}).values():
            size = len(data if isinstance(data, str) else json.dumps(data))
            self._room -= max(size, 20_000)  # so that their number is bounded too
        return None if self.overflowed else picture


def shown(bundle: object) -> Json | None:
    """An output's data, cut down to its plotly figure or else its image."""
    return {PLOTLY: figure} if (figure := plot(bundle)) else image(bundle)


def plot(bundle: object) -> Json | None:
    """The plotly figure in an output's data. Its `config` is left out: that can name servers."""
    if not isinstance(bundle, dict):
        return None
    figure = bundle.get(PLOTLY) or _plot_in_html(joined(bundle.get("text/html")))
    if not isinstance(figure, dict) or not isinstance(figure.get("data"), list):
        return None
    return {key: figure[key] for key in ("data", "layout", "frames") if figure.get(key) is not None}


def _plot_in_html(html: str) -> Json | None:
    """Colab saves a figure only as a script. Its arguments are read as JSON; nothing is run."""
    if not (call := _NEW_PLOT.search(html)):
        return None
    decode = json.JSONDecoder().raw_decode
    try:
        data, end = decode(html, call.end())
        layout, end = decode(html, html.index("{", end))
        more = _ADD_FRAMES.search(html, end)
        return {"data": data, "layout": layout, "frames": more and decode(html, more.end())[0]}
    except (ValueError, RecursionError):
        return None


def image(bundle: object) -> Json | None:
    """The base64 of the picture in an output's data or an attachment, by its media type."""
    if not isinstance(bundle, dict):
        return None
    for kind in IMAGES:
        data = joined(bundle.get(kind)).replace("\n", "")
        if _BASE64.fullmatch(data):
            return {kind: data}
    return None


def fenced(text: str, language: str = "") -> str:
    """Markdown that shows `text` as it is."""
    fence = "`" * (3 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def as_typed(source: str) -> str:
    """Undo the fence that `CellFilter.markdown` puts round text which formgrader might run."""
    match = _FENCED.fullmatch(source)
    names = re.findall(r"attachment:([\w.-]+)", match[3]) if match else []
    return match[2] if match and _might_act(match[2], names) else source


def _attach_inline_pictures(cell: Cell) -> tuple[str, Json]:
    """Colab pastes a picture into the text itself, where it would be cut short."""
    attachments = dict(cell.attachments)

    def attach(match: re.Match[str]) -> str:
        name = f"pasted-{len(attachments)}"
        attachments[name] = {match[1]: match[2]}
        return f"attachment:{name}"

    return INLINE_PICTURE.sub(attach, cell.source), attachments


def stream(text: str) -> Json:
    return {"output_type": "stream", "name": "stdout", "text": text}


def joined(value: object) -> str:
    """A notebook's text, which is saved as a string or as a list of lines."""
    parts = value if isinstance(value, list) else [value]
    return "".join(part for part in parts if isinstance(part, str))


def _might_act(source: str, attachments: Iterable[str]) -> bool:
    """Could any Markdown renderer make HTML or a script's link of it, or fail on it?"""
    last_bracket = source.rfind(">")
    if any(not tag[1] or tag.start() < last_bracket for tag in _TAG.finditer(source)):
        return True  # which spares $a<b$, unless a ">" follows
    harmless = ("http://", "https://", *(f"attachment:{name})" for name in attachments))
    targets = (link[1] for link in _LINK_TARGET.finditer(source))
    return bool(_ACTIVE.search(source)) or any(
        not target.startswith(harmless) and (len(target) == 200 or re.search("[:&]|^<", target))
        for target in targets
    )
