# %% [markdown]
# # 2. Ablation

# %% tags=["setup"]
import einops  # noqa: F401
import torch
import torch.nn.functional as F  # noqa: F401
from jaxtyping import Float, Int
from torch import Tensor
from transformer_lens.hook_points import HookPoint
from transformer_lens.model_bridge import TransformerBridge

import graders  # noqa: F401
import sumtrans
from graders import check  # noqa: F401
from sumtrans import data, plots

model = sumtrans.load_model().requires_grad_(False)
toks = sumtrans.SumDataset(1000).toks


# %% tags=["answer"]
def digit_losses(
    logits: Float[Tensor, "batch seq vocab"], toks: Int[Tensor, "batch seq"]
) -> Float[Tensor, "batch answer_digit"]:
    """The cross-entropy of each answer digit in each sum, in nats.

    That is -log of the probability which the logits one position earlier give the right digit,
    with the softmax over all tokens. The sums may have any number of digits n: seq is 3n + 2.

    >>> one = data.encode("27+15", num_digits=2)  # 27+15=42
    >>> logits = torch.zeros(1, 8, 12)  # no idea: each digit costs log(12)
    >>> logits[0, 5, 4] = 3.0  # but at "=", a leaning towards 4
    >>> digit_losses(logits, one)
    tensor([[0.4367, 2.4849]])
    """
    ### BEGIN SOLUTION
    n = (toks.shape[1] - 2) // 3
    log_probs = logits[:, -n - 1 : -1].log_softmax(-1)
    return -log_probs.gather(-1, toks[:, -n:, None]).squeeze(-1)
    ### END SOLUTION


# %% tags=["answer"]
def mean_ablate(
    activation: Float[Tensor, "batch seq head d_head"], head: int, pos: int
) -> Float[Tensor, "batch seq head d_head"]:
    """A copy in which one head's vector at one position is replaced by its mean over the batch.

    All other entries keep their values, and `activation` itself is not changed.

    >>> x = torch.tensor([[1.0, 2.0], [5.0, 8.0]]).reshape(2, 2, 1, 1)  # 2 sums, 2 positions
    >>> mean_ablate(x, head=0, pos=1).reshape(2, 2)
    tensor([[1., 5.],
            [5., 5.]])
    """
    ### BEGIN SOLUTION
    ablated = activation.clone()
    ablated[:, pos, head] = activation[:, pos, head].mean(0)
    return ablated
    ### END SOLUTION


# %% tags=["answer"]
def ablation_loss(
    model: TransformerBridge,
    toks: Int[Tensor, "batch seq"],
    layer: int,
    head: int,
    pos: int,
    mode: str = "write",
) -> Float[Tensor, " answer_digit"]:
    """The rise in each answer digit's mean loss when one head is mean-ablated at one position.

    Mode "write" ablates the head's z at `pos`. Mode "read" ablates its q, k and v at `pos`, all
    in one run, each with its own mean. The rise is the ablated loss minus the clean loss,
    averaged over the sums.

    >>> rise = ablation_loss(model, toks[:20], layer=0, head=1, pos=13)
    >>> rise.abs().round(decimals=3)  # nothing comes after the last position
    tensor([0., 0., 0., 0.])
    """
    ### BEGIN SOLUTION
    names = ["hook_z"] if mode == "write" else ["hook_q", "hook_k", "hook_v"]

    def ablate(activation: Tensor, hook: HookPoint) -> Tensor:
        return mean_ablate(activation, head, pos)

    hooks = [(f"blocks.{layer}.attn.{name}", ablate) for name in names]
    ablated = digit_losses(model.run_with_hooks(toks, fwd_hooks=hooks), toks)
    clean = digit_losses(model(toks), toks)
    return (ablated - clean).mean(0)
    ### END SOLUTION


# %% tags=["answer"]
def ablation_sweep(
    model: TransformerBridge, toks: Int[Tensor, "batch seq"], layer: int, mode: str = "write"
) -> Float[Tensor, "head pos answer_digit"]:
    """`ablation_loss` for every head of a layer at every position, one site at a time.

    >>> ablation_sweep(model, toks[:5], layer=1, mode="read").shape
    torch.Size([3, 14, 4])
    """
    ### BEGIN SOLUTION
    rows = []
    for head in range(model.cfg.n_heads):
        rises = [ablation_loss(model, toks, layer, head, pos, mode) for pos in range(toks.shape[1])]
        rows.append(torch.stack(rises))
    return torch.stack(rows)
    ### END SOLUTION


# %% tags=["answer"]
def top_sites(
    sweep: Float[Tensor, "head pos answer_digit"], digit: int, k: int
) -> list[tuple[int, int]]:
    """The k (head, pos) pairs whose ablation raises one answer digit's loss most, largest first.

    `digit` is an index along the last axis: 0 for C0. Rises are signed, so a fall in loss ranks
    below no change. The checks hold no ties.

    >>> rises = torch.tensor([[0.0, 2.0, -9.0], [7.0, 0.5, 1.0]])  # 2 heads, 3 positions
    >>> top_sites(rises[:, :, None], digit=0, k=3)
    [(1, 0), (0, 1), (1, 2)]
    """
    ### BEGIN SOLUTION
    best = sweep[:, :, digit].flatten().topk(k).indices
    return [divmod(index, sweep.shape[1]) for index in best.tolist()]
    ### END SOLUTION


# %%
plots.ablation_sweep(ablation_sweep(model, toks[:200], 0), layer=0)

# %% [markdown]
# **Question.** Why the mean, and not zero?

# %% [markdown] tags=["written"] points=2
# Zero is off the distribution.
