"""The exercises of 04_svd that return an SVD."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

from graders.authoring import Case, Draw, Exercise, Mistake, SameSVD
from sumtrans import svd

_SAME_SVD = SameSVD(tolerance=1e-4)
_thin = partial(torch.linalg.svd, full_matrices=False)

_V_FOR_VH = (
    "Your third factor is V, with a singular vector in each column. Vh is its transpose, so that "
    "U diag(S) Vh is the matrix. The older torch.svd returns V; torch.linalg.svd does not."
)
_SQUARED = (
    "Your S holds the squares of the singular values, which are the eigenvalues of M M^T. "
    "U diag(S) Vh must give back M itself."
)


def _with_v(factors: svd.SVD) -> tuple[Tensor, ...]:
    return factors.U, factors.S, factors.Vh.mT


def _with_squares(factors: svd.SVD) -> tuple[Tensor, ...]:
    return factors.U, factors.S**2, factors.Vh


# ov_svd


def _ov_cases(draw: Draw) -> Iterator[Case]:
    yield dict(model=draw.small, layer=0)
    yield dict(model=draw.wide)
    yield dict(model=draw.wide, layer=1)
    yield dict(model=draw.deep, layer=1)
    yield dict(model=draw.deep, layer=2)
    yield dict(model=draw.shared, layer=0)


def _ov(model: TransformerBridge, layer: int) -> Tensor:
    attention = model.blocks[layer].attn
    return attention.W_V @ attention.W_O


OV_SVD = Exercise(
    svd.ov_svd,
    _ov_cases,
    _SAME_SVD,
    points=2,
    difficulty=2,
    minutes=10,
    hints=(
        "`model.blocks[layer].attn.W_V` is `[head, d_model, d_head]` and `W_O` is "
        "`[head, d_head, d_model]`. `@` treats a leading axis as a batch.",
        "`torch.linalg.svd` takes a batch of matrices too. Read what its `full_matrices` does.",
    ),
    mistakes=(
        Mistake("V for Vh", _V_FOR_VH, lambda model, layer=0: _with_v(svd.ov_svd(model, layer))),
        Mistake(
            "S squared for S",
            _SQUARED,
            lambda model, layer=0: _with_squares(svd.ov_svd(model, layer)),
        ),
        Mistake(
            "full SVD",
            "That is the full SVD, whose Vh is padded to a basis of the whole residual stream. "
            "Ten digits span at most ten directions, and the thin SVD keeps only those.",
            lambda model, layer=0: torch.linalg.svd(model.W_E[:10] @ _ov(model, layer)),
        ),
        Mistake(
            "+ and = included",
            "Your matrix has a row for each of the 12 tokens. The rows of + and = would bend the "
            "directions, so leave them out before the SVD.",
            lambda model, layer=0: _thin(model.W_E @ _ov(model, layer)),
        ),
        Mistake(
            "embedding left out",
            "You decompose W_V W_O alone, which says what the head does to any vector. To ask what "
            "it writes for each digit, feed it the digits' embeddings.",
            lambda model, layer=0: _thin(_ov(model, layer)),
        ),
        Mistake(
            "W_O left out",
            "You stop at the values, in the head's own d_head dimensions. One more matrix takes "
            "them back to the residual stream, where other layers can read them.",
            lambda model, layer=0: _thin(model.W_E[:10] @ model.blocks[layer].attn.W_V),
        ),
    ),
)

# unembed_svd


def _unembed_cases(draw: Draw) -> Iterator[Case]:
    return (dict(model=model) for model in draw.models)


def _gives_v(actual: list[Tensor], expected: list[Tensor], case: Case) -> bool:
    """Recognise V given for Vh. Its rows mix the arbitrary signs, so no one output matches."""
    return not _SAME_SVD([*actual[:2], actual[2].mT], expected, case)


UNEMBED_SVD = Exercise(
    svd.unembed_svd,
    _unembed_cases,
    _SAME_SVD,
    points=1,
    difficulty=1,
    minutes=5,
    hints=(
        "`model.W_U` is `[d_model, vocab]`: a token is a column of it, but a row of `W_E`.",
        "As before, the SVD must be the thin one. Check that `U` has ten columns.",
    ),
    mistakes=(
        Mistake("V for Vh", _V_FOR_VH, lambda model: _with_v(svd.unembed_svd(model)), _gives_v),
        Mistake("S squared for S", _SQUARED, lambda model: _with_squares(svd.unembed_svd(model))),
        Mistake(
            "full SVD",
            "That is the full SVD, whose U is padded to a basis of the whole residual stream. "
            "Ten digits are read from at most ten directions, and the thin SVD keeps only those.",
            lambda model: torch.linalg.svd(model.W_U[:, :10]),
        ),
        Mistake(
            "+ and = included",
            "Your matrix has a column for each of the 12 tokens. No answer holds + or =, so leave "
            "them out before the SVD.",
            lambda model: _thin(model.W_U),
        ),
        Mistake(
            "wrong axis sliced",
            "You keep the first ten dimensions of the residual stream, not the ten digits. W_U "
            "maps from the stream to the tokens, so its axes are the other way round from W_E's.",
            lambda model: _thin(model.W_U[:10]),
        ),
        Mistake(
            "matrix transposed",
            "You decompose the transpose, so U and Vh have changed roles. Here the residual "
            "stream's directions belong in U, and the digits in Vh.",
            lambda model: _thin(model.W_U[:, :10].T),
        ),
    ),
)
