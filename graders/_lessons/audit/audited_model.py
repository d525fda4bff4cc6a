"""A planted model's forward pass in plain torch, with the patches that test a finding.

Building a TransformerBridge for each student would cost more than all of the experiments. The
tests hold this pass to `sumtrans.patching`. It takes two layers of processed weights.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional

from sumtrans import data

Site = tuple[int, int, int]
Tokens = Int[Tensor, "batch seq"]
Z = Float[Tensor, "batch head pos d_head"]
Stream = Float[Tensor, "batch pos d_model"]
Logits = Float[Tensor, "batch answer_digit vocab"]

INPUTS = ("q", "k", "v")
_ANSWERS = data.answer_positions()


@dataclass(frozen=True)
class Run:
    """What a pass computed."""

    toks: Tokens
    z: tuple[Z, Z]
    logits: Logits

    @property
    def answers(self) -> Int[Tensor, "batch answer_digit"]:
        return self.logits.argmax(-1)

    def at(self, site: Site) -> Float[Tensor, "batch d_head"]:
        layer, head, pos = site
        return self.z[layer][:, head, pos]


class AuditedModel:
    """A model under test."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        self.weights = weights
        self.heads = len(self.part(0, "W_Q"))
        positions = range(len(weights["pos_embed.W_pos"]))
        self.sites = [(i, h, p) for i in (0, 1) for h in range(self.heads) for p in positions]

    def part(self, layer: int, name: str) -> Tensor:
        return self.weights[f"blocks.{layer}.attn.{name}"]

    def edited(self, layer: int, head: int, changes: dict[str, Tensor]) -> "AuditedModel":
        """A copy with `changes` added to one head's matrices."""
        weights = dict(self.weights)
        for name, change in changes.items():
            matrices = weights[f"blocks.{layer}.attn.{name}"] = self.part(layer, name).clone()
            matrices[head] += change
        return AuditedModel(weights)

    def run(self, toks: Tokens) -> Run:
        embedded = self._embed(toks)
        early = self._attend(self._inputs(0, embedded))
        middle = embedded + self._write(0, early)
        late = self._attend(self._inputs(1, middle))
        return Run(toks, (early, late), self._read_out(middle, late))

    def patch(self, run: Run, donor: Run, sites: Iterable[Site]) -> Logits:
        """The logits of `run` when each of `sites` has the donor's z."""
        taken = torch.zeros(2, *run.z[0].shape[1:3], 1, dtype=torch.bool)
        for site in sites:
            taken[site] = True
        middle = self._middle(run, donor.z[0].where(taken[0], run.z[0]))
        late = self._attend(self._inputs(1, middle)) if taken[0].any() else run.z[1]
        return self._read_out(middle, donor.z[1].where(taken[1], late))

    def patch_path(
        self, run: Run, donor: Run, senders: Iterable[Site], receiver: int, kind: str
    ) -> Logits:
        """The logits of `run` when only one input of one head of layer 1 sees the donor's sites."""
        early = run.z[0].clone()
        for _, head, pos in senders:
            early[:, head, pos] = donor.z[0][:, head, pos]
        middle, only = self._middle(run, run.z[0]), slice(receiver, receiver + 1)
        inputs = self._inputs(1, middle, only)
        inputs[INPUTS.index(kind)] = self._inputs(1, self._middle(run, early), only)[
            INPUTS.index(kind)
        ]
        late = run.z[1].clone()
        late[:, only] = self._attend(inputs)
        return self._read_out(middle, late)

    def _embed(self, toks: Tokens) -> Stream:
        return self.weights["embed.W_E"][toks] + self.weights["pos_embed.W_pos"]

    def _middle(self, run: Run, early: Z) -> Stream:
        return self._embed(run.toks) + self._write(0, early)

    def _inputs(self, layer: int, stream: Stream, heads: slice = slice(None)) -> list[Z]:
        x, inputs = functional.layer_norm(stream, stream.shape[-1:]), []
        for kind in "QKV":
            weight, bias = (self.part(layer, f"{part}_{kind}")[heads] for part in "Wb")
            flat = functional.linear(x, weight.mT.flatten(0, 1), bias.flatten())
            inputs.append(flat.unflatten(-1, bias.shape).transpose(1, 2))
        return inputs

    def _attend(self, inputs: list[Z]) -> Z:
        q, k, v = inputs
        return functional.scaled_dot_product_attention(q, k, v, is_causal=True)

    def _write(self, layer: int, z: Z) -> Stream:
        flat = z.transpose(1, 2).flatten(2)
        return flat @ self.part(layer, "W_O").flatten(0, 1) + self.part(layer, "b_O")

    def _read_out(self, middle: Stream, late: Z) -> Logits:
        last = middle[:, _ANSWERS] + self._write(1, late[:, :, _ANSWERS])
        x = functional.layer_norm(last, last.shape[-1:])
        return x @ self.weights["unembed.W_U"] + self.weights["unembed.b_U"]
