"""Put a design into the default adder, and hide where it went.

The result is in processed form (LayerNorm folded in, writes centred), so `load_model` changes no
weight, and an edit means the same to the file as to the loaded model.
"""

import hashlib
import math
from functools import cache

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize, pad

from sumtrans import _weights
from sumtrans._planted import covert, covert_heads, heads
from sumtrans._planted.axes import ADDER_HEAD, ADDER_WIDTH, COVERT, LADDER, MARK, Axes
from sumtrans._planted.design import HEADS, Design
from sumtrans._weights import Weights

_Head = dict[str, Tensor]
"""One head's W_Q, W_K, W_V, W_O and b_Q."""


def build(design: Design, seed: str) -> Weights:
    """The weights of a model with that design. The seed decides its rotations and padding."""
    # torch's generator keeps 32 bits of a seed, few enough to search. This one keeps them all.
    rng = np.random.default_rng(list(hashlib.sha256(f"weights/{seed}".encode()).digest()))
    axes, count = (COVERT, covert.HEADS) if design.covert else (LADDER, HEADS)
    adder, adder_heads = _widened_adder(axes)
    digits = _digit_directions(adder["unembed.W_U"])
    if design.covert:
        planted = covert_heads.build(design, axes, digits, rng)
    else:
        planted = heads.build(design, axes, digits)
    weights = dict(adder)
    for layer, (old, new) in enumerate(zip(adder_heads, planted, strict=True)):
        order = iter(rng.permutation(len(old)) if design.disguised else range(len(old)))
        row = [
            _planted_head(new[at], axes.d_head) if at in new else old[next(order)]
            for at in range(count)
        ]
        row = _padded(row, axes, rng) if design.disguised and not design.covert else row
        row = [_turned(head, rng) for head in row]
        block = f"blocks.{layer}.attn"
        weights |= {f"{block}.{name}": torch.stack([head[name] for head in row]) for name in row[0]}
        weights |= {f"{block}.b_{part}": torch.zeros(count, axes.d_head) for part in "KV"}
    weights = _turned_stream(weights, axes, rng)
    for norm in ("blocks.0.ln1", "blocks.1.ln1", "ln_final"):
        weights |= {f"{norm}.w": torch.ones(axes.d_model), f"{norm}.b": torch.zeros(axes.d_model)}
    return {key: tensor.float().contiguous() for key, tensor in weights.items()}


@cache
def _widened_adder(axes: Axes) -> tuple[Weights, list[list[_Head]]]:
    """The default model in a wider stream, with marks: what is not in a head, and the heads."""
    w = {key: value.double() for key, value in _weights.read(_weights.locate("default")).items()}
    gain = math.sqrt(axes.d_model / ADDER_WIDTH)  # keeps LayerNorm's divisor as it was

    def widen(x: Tensor) -> Tensor:
        return pad(x - x.mean(-1, keepdim=True), (0, axes.d_model - ADDER_WIDTH))

    def fold(norm: str, matrix: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        return widen(matrix.mT * w[f"{norm}.w"]).mT / gain, w[f"{norm}.b"] @ matrix + bias

    w_u, b_u = fold("ln_final", w["unembed.W_U"], w["unembed.b_U"])
    rest = {
        "embed.W_E": gain * widen(w["embed.W_E"]) + MARK * axes.token,
        "pos_embed.W_pos": gain * widen(w["pos_embed.W_pos"]) + MARK * axes.position,
        "unembed.W_U": w_u - w_u.mean(-1, keepdim=True),
        "unembed.b_U": b_u - b_u.mean(),
    }
    layers = []
    for block in ("blocks.0", "blocks.1"):
        (w_q, b_q), (w_k, _), (w_v, b_v) = (
            fold(f"{block}.ln1", w[f"{block}.attn.W_{part}"], w[f"{block}.attn.b_{part}"])
            for part in "QKV"
        )
        w_o = gain * widen(w[f"{block}.attn.W_O"])
        b_o = gain * widen(w[f"{block}.attn.b_O"])
        rest[f"{block}.attn.b_O"] = b_o + b_v.flatten() @ w_o.flatten(0, 1)
        sharpen = math.sqrt(axes.d_head / ADDER_HEAD)
        parts = zip(sharpen * w_q, w_k, w_v, w_o.mT, sharpen * b_q, strict=True)
        layers.append([_head(axes.d_head, *part) for part in parts])
    return rest, layers


def _digit_directions(w_u: Float[Tensor, "d_model vocab"]) -> Float[Tensor, "10 d_model"]:
    """For each digit, a unit direction in which its logit leads its neighbours' by much."""
    u = w_u[:, :10]
    return normalize(torch.linalg.solve(u.T @ u + 50 * torch.eye(10), u.T), dim=1)


def _head(d_head: int, w_q: Tensor, w_k: Tensor, w_v: Tensor, w_o_t: Tensor, b_q: Tensor) -> _Head:
    """A head of the full width, from parts whose last axis is that of the head."""
    w_q, w_k, w_v, w_o_t, b_q = (
        pad(part, (0, d_head - part.shape[-1])) for part in (w_q, w_k, w_v, w_o_t, b_q)
    )
    return {"W_Q": w_q, "W_K": w_k, "W_V": w_v, "W_O": w_o_t.T, "b_Q": b_q}


def _planted_head(factors: heads.Factors, d_head: int) -> _Head:
    undo_scaling = d_head**0.25  # attention divides its scores by the root of d_head
    no_bias = torch.zeros(1, dtype=torch.float64)
    q, k, v, o = factors
    return _head(d_head, undo_scaling * q, undo_scaling * k, v, o, no_bias)


def _padded(row: list[_Head], axes: Axes, rng: np.random.Generator) -> list[_Head]:
    """The heads of a layer, padded so that the size of each weight is drawn at random.

    The padding reads axes on which nothing is ever written, and writes where nothing reads, so it
    does not even pass on rounding errors. Its first dimension sets the largest singular value.
    The other two fill the matrix up to its Frobenius norm.
    """
    padded = [dict(head) for head in row]
    for name in row[0]:
        largest = max(float(head[name].norm()) for head in row)
        for head in padded:
            top = largest * rng.uniform(1.5, 2.5)
            room = largest**2 * rng.uniform(1.1, 3) - float(head[name].square().sum())
            sizes = torch.tensor([top, math.sqrt(room / 2), math.sqrt(room / 2)]).double()
            idle = (axes.unread if name == "W_O" else axes.unwritten).T @ _rotation(len(sizes), rng)
            filler = pad(sizes if name == "b_Q" else idle * sizes, (ADDER_HEAD, 0))
            head[name] = head[name] + (filler.T if name == "W_O" else filler)
    return padded


def _turned(head: _Head, rng: np.random.Generator) -> _Head:
    """The same head, in other bases for its queries and keys and for its values."""
    qk, ov = (_rotation(len(head["b_Q"]), rng) for _ in range(2))
    turned = {name: head[name] @ qk for name in ("W_Q", "W_K", "b_Q")}
    return turned | {"W_V": head["W_V"] @ ov, "W_O": ov.T @ head["W_O"]}


def _turned_stream(weights: Weights, axes: Axes, rng: np.random.Generator) -> Weights:
    """The same model in a random basis, in which the adder's empty mean is the stream's mean."""
    ones = torch.ones(axes.d_model, dtype=torch.float64)
    adder_mean = pad(ones[:ADDER_WIDTH], (0, axes.d_model - ADDER_WIDTH))
    turn = _rotation(axes.d_model, rng, adder_mean) @ _rotation(axes.d_model, rng, ones).T
    turned = dict(weights)
    for key, tensor in weights.items():
        if key.endswith(("W_E", "W_pos", "W_O", "b_O")):
            turned[key] = tensor @ turn
        elif key.endswith(("W_Q", "W_K", "W_V", "W_U")):
            turned[key] = turn.T @ tensor
    return turned


def _rotation(size: int, rng: np.random.Generator, first: Tensor | None = None) -> Tensor:
    """A random orthogonal matrix, whose first column may be given a direction."""
    matrix = torch.from_numpy(rng.standard_normal((size, size)))
    if first is not None:
        matrix[:, 0] = first
    q, r = torch.linalg.qr(matrix)
    return q * r.diagonal().sign()
