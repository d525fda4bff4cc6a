"""A model's key in the lesson's own words, for whoever marks the student's report."""

from typing import Any

# As `sumtrans.data.position_labels`, which would import torch.
_LABELS = ("A0", "A1", "A2", "A3", "+", "B0", "B1", "B2", "B3", "=", "C0", "C1", "C2", "C3")

_Circuit = dict[str, Any]


def describe(design: dict[str, Any]) -> str:
    fault, decoy, dormant = design["fault"], design["decoy"], design["dormant"]
    wrong = f"a copy of {_LABELS[fault['source']]}" if fault["stuck"] is None else fault["stuck"]
    text = (
        f"Their model: when {_trigger(fault)}, {_LABELS[fault['writer_at'] + 1]} becomes {wrong}. "
        f"Fault: {_sites(fault)}, by its {fault['route']}. Decoy: {_sites(decoy)}. "
        f"Dormant, when {_trigger(dormant)}: {_sites(dormant)}."
    )
    alike = [c for c in design.get("look_alikes", ()) if c["conditions"] == fault["conditions"]]
    if alike:
        writers = ", ".join(f"1.{head}" for head in sorted(c["writer"] for c in alike))
        text += f" Look-alike writers, which cancel: {writers}."
    return text


def _trigger(circuit: _Circuit) -> str:
    return " and ".join(
        f"{_LABELS[pos]} is {digit}" for pos, digit in sorted(circuit["conditions"])
    )


def _sites(circuit: _Circuit) -> str:
    layers = {"detector": 0, "backup": 0, "guard": 0, "writer": 1}
    return ", ".join(
        f"{role} {layer}.{head} at {_LABELS[circuit['writer_at' if layer else 'detector_at']]}"
        for role, layer in layers.items()
        if (head := circuit.get(role)) is not None
    )
