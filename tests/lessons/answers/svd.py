"""Right answers to 04_svd, in other styles than the lesson's."""

import einops
import torch


def _circuit(model, layer):
    pattern = "digit m, head m d, head d n -> head digit n"
    return einops.einsum(model.W_E[:10], model.W_V[layer], model.W_O[layer], pattern)


def _flipped(U, S, Vh):
    signs = (-1) ** torch.arange(1, 11)
    return U * signs, S, Vh * signs[:, None]


def _null_space_rotated(U, S, Vh):
    """Where singular values vanish, U and Vh may each be turned on its own."""
    rank = int((S / S[0] > 1e-6).sum())
    left, right = (
        torch.block_diag(torch.eye(rank), torch.linalg.qr(torch.randn(10 - rank, 10 - rank)).Q)
        for _ in range(2)
    )
    return U @ left, S, right @ Vh


def ov_svd__flipped_signs(model, layer=0):
    return _flipped(*torch.linalg.svd(_circuit(model, layer), full_matrices=False))


def ov_svd__rotated_null_space(model, layer=0):
    heads = [torch.linalg.svd(head, full_matrices=False) for head in _circuit(model, layer)]
    factors = zip(*(_null_space_rotated(*head) for head in heads), strict=True)
    return [torch.stack(factor) for factor in factors]


def ov_svd__float64_of_the_transpose(model, layer=0):
    V, S, Uh = torch.linalg.svd(_circuit(model, layer).double().mT, full_matrices=False)
    return Uh.mT, S, V.mT


def unembed_svd__flipped_signs(model):
    U, S, V = torch.svd(model.W_U[:, :-2])
    return _flipped(U, S, V.T)


def unembed_svd__float64_cut_from_the_full(model):
    U, S, Vh = torch.linalg.svd(model.W_U.double()[:, :10].requires_grad_())
    return U[:, :10], S, Vh


def plane_share__norms(S):
    return (S[..., :2].norm(dim=-1) / S.norm(dim=-1)) ** 2


def plane_share__float64_cumulative(S):
    running = S.double().square().cumsum(-1)
    return running[..., 1] / running[..., -1]


def project_residual__hook_and_einsum(model, toks, directions, layer):
    seen = {}

    def keep(resid, hook):
        seen["resid"] = resid.double()

    with torch.no_grad():
        model.run_with_hooks(toks, fwd_hooks=[(f"blocks.{layer}.hook_resid_post", keep)])
    equals = toks[0].tolist().index(11)
    return torch.einsum("bpm,mk->bpk", seen["resid"][:, equals:-1], directions.double())


def project_residual__summed_parts(model, toks, directions, layer):
    _, cache = model.run_with_cache(toks)
    parts = [model.W_E[toks], model.W_pos, *(cache["attn_out", i] for i in range(layer + 1))]
    n = toks.shape[1] // 3
    return sum(part @ directions for part in parts)[:, 2 * n + 1 : 3 * n + 1]
