# %% [markdown]
# # 2. Ablation

# %% tags=["setup"]
from jaxtyping import Float, Int
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

import sumtrans
from sumtrans import plots

model = sumtrans.load_model().requires_grad_(False)
toks = sumtrans.SumDataset(1000).toks


# %% tags=["answer"]
def ablation_loss(
    model: TransformerBridge,
    toks: Int[Tensor, "batch seq"],
    layer: int,
    head: int,
    pos: int,
    mode: str = "write",
) -> Float[Tensor, " answer_digit"]:
    """The rise in each answer digit's mean loss when one head is mean-ablated at one position."""

    ### BEGIN SOLUTION
    def hook_fn(activation: Tensor, hook: object) -> Tensor:
        return sumtrans.ablation.mean_ablate(activation, head, pos)

    names = "z" if mode == "write" else "qkv"
    hooks = [(f"blocks.{layer}.attn.hook_{name}", hook_fn) for name in names]
    ablated = sumtrans.predictions.digit_losses(model.run_with_hooks(toks, fwd_hooks=hooks), toks)
    return (ablated - sumtrans.predictions.digit_losses(model(toks), toks)).mean(0)
    ### END SOLUTION


# %%
plots.bars({"rise": ablation_loss(model, toks, 0, 0, 9)}, ["C0", "C1", "C2", "C3"])

# %% [markdown]
# **Question.** Why the mean, and not zero?

# %% [markdown] tags=["written"] points=2
# Zero is off the distribution.
