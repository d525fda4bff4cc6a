"""The marking page on Jupyter Server: on loopback, behind its token, with no kernels or files."""

import hashlib
import json
import logging
import re
import secrets
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlencode

from jupyter_server.auth import PasswordIdentityProvider
from jupyter_server.base.handlers import APIHandler, JupyterHandler
from jupyter_server.serverapp import ServerApp
from pydantic import ValidationError
from tornado import web
from traitlets.config import Config

from graders._course.marking import rubric
from graders._course.marking.api import Api
from graders._course.model.untrusted import Json
from graders._course.pages import figures
from graders._course.pages.render import ENVIRONMENT
from sumtrans import UserError

_PAGE = Path(__file__).parent / "page"
_TYPES = {".js": "text/javascript", ".css": "text/css"}


class _Server(ServerApp):
    default_services = ("auth", "security")  # type: ignore[assignment]

    def load_config_file(self, *args: object, **kwargs: object) -> None:
        """Ignore the user's Jupyter settings, which may drop the token or open the address."""


class _Page(JupyterHandler):
    @property
    def content_security_policy(self) -> str:
        return (
            f"default-src 'none'; script-src 'self' {figures.scripts()[1]}; "
            "style-src 'self' 'unsafe-inline'; img-src data: blob:; connect-src 'self'; "
            "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
        )

    @web.authenticated
    def get(self, name: str) -> None:
        self.set_header("Cache-Control", "no-store")
        self.set_header("Referrer-Policy", "same-origin")
        if name:
            self.set_header("Content-Type", f"{_TYPES[Path(name).suffix]}; charset=utf-8")
            self.finish((_PAGE / name).read_bytes())
        else:
            template = ENVIRONMENT.from_string((_PAGE / "index.html").read_text(encoding="utf-8"))
            page = template.render(xsrf=self.xsrf_token.decode())
            self.finish(page.encode() + figures.scripts()[0])


class _Call(APIHandler):
    @web.authenticated
    def post(self, name: str) -> None:
        try:
            reply = getattr(self.settings["marking"], name)(json.loads(self.request.body))
        except (UserError, ValidationError, OSError) as error:
            self.set_status(409)
            reply = {"message": rubric.reason(error)}
        self.finish(json.dumps(reply))


def serve(api: Api, start: Json, port: int | None, browser: bool, say: Callable[..., None]) -> None:
    """Run until Ctrl-C. `start` is the query of the page's address.

    A course always has the same address, so that a tab outlives a restart of the server, and
    never writes to another course.
    """
    identity = hashlib.sha256(str(api.course.root).encode()).hexdigest()[:12]
    base, token = f"/mark/{identity}/", secrets.token_hex(24)
    server = _Server(
        config=Config({"IdentityProvider": {"token": token}}),
        identity_provider_class=PasswordIdentityProvider,
        ip="127.0.0.1",
        port=port or 20_000 + int(identity, 16) % 10_000,
        port_retries=0 if port else 50,
        default_url=f"{base}?{urlencode(start)}",
        root_dir=str(_PAGE),
        allow_root=True,
        answer_yes=True,
        log_level=logging.ERROR,
        tornado_settings={"marking": api},
    )
    server.initialize([], find_extensions=False)
    files = "|".join(re.escape(path.name) for path in _PAGE.iterdir() if path.suffix in _TYPES)
    calls = f"{base}api/(sync|questions|rubric|answers|figure|history)"
    server.web_app.add_handlers(".*", [(calls, _Call), (f"{base}(|{files})", _Page)])
    address = f"http://127.0.0.1:{server.port}{base}?{urlencode(start | {'token': token})}"
    lines = f"Marking at {address}", "Each key is saved at once. Stop with Ctrl-C."
    server.io_loop.add_callback(say, *lines)  # after the callback that binds the port
    server.open_browser = browser
    server.start()
