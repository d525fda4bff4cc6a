"""Brings into Python's sight the files that the course's libraries open in C++ and Rust."""

import os
from contextlib import suppress
from functools import wraps
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import torch

from graders._sandbox.outside_files import divert

_SAFETENSORS = ("safetensors", "safetensors.numpy", "safetensors.torch")
_OPENERS = [
    ("torch._C:PyTorchFileWriter", "__init__", 1, "", "w"),
    ("torch.jit:ScriptModule", "save", 1, "f", "w"),
    ("torch.jit:RecursiveScriptModule", "save", 1, "f", "w"),
    *((module, "safe_open", 0, "filename", "r") for module in _SAFETENSORS),
    *((module, "serialize_file", 1, "filename", "w") for module in _SAFETENSORS),
    ("pandas:DataFrame", "to_parquet", 1, "path", "w"),
    ("pyarrow.parquet:ParquetWriter", "__init__", 1, "where", "w"),
    ("tokenizers:Tokenizer", "save", 1, "path", "w"),
]
"""The arguments of `divert`, for each function that opens a path."""


def route_through_python() -> None:
    """Then `outside_files` guards them, and a path that is refused raises an OSError."""
    native_save = torch.save

    @wraps(native_save)
    def save(obj: object, f: Any, *args: Any, **kwargs: Any) -> None:
        if not isinstance(f, str | os.PathLike):
            return native_save(obj, f, *args, **kwargs)
        with Path(f).open("wb") as stream:
            return native_save(obj, stream, *args, **kwargs)

    torch.save = torch.serialization.save = save
    for place, name, position, keyword, mode in _OPENERS:
        with suppress(ImportError):  # the last three come only with TransformerLens
            divert(resolve_name(place), name, position, keyword, mode)
