# %% [markdown]
# # 13. Neurons: how an MLP adds, and how it comes to
#
# Most of a language model's weights are in its MLPs, and our adder has had none. Meet `mlp_adder`.
# It has one layer: four heads, and then an MLP of 256 neurons. It gets more than 99.9% of all sums
# right.
#
# An MLP works on each position by itself. From the normalised stream $x$ it computes
#
# $$h = \operatorname{ReLU}(x \, W_\text{in} + b_\text{in}) ,$$
#
# and adds $h \, W_\text{out} + b_\text{out}$ to the stream. Each entry of $h$ is a **neuron**. A
# direction of the stream means nothing by itself, but a neuron is a real unit: the ReLU acts on it
# alone. So it is fair to ask what each one is for. Is there a neuron for "the sum is 7"?
#
# We will find the algorithm, test it, and rebuild it by hand. Then we watch a smaller network
# discover the same algorithm, long after it seemed to have stopped learning. `Place` and `read` are
# lesson 12's helpers, and `trig.pair_means` is your function from lesson 7.

# %% tags=["setup"]
import math

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

import graders
import sumtrans
from graders import check
from sumtrans import data, modular, neurons, plots, predictions, trig
from sumtrans.directions import Place, logits_with, read

model = sumtrans.load_model("mlp_adder").requires_grad_(False)
toks = sumtrans.SumDataset(2000).toks

# %% [markdown]
# ## What the MLP is given
#
# We study C3, the units digit, which takes no carry. It is predicted at position C2. Here is where
# the heads look from there.

# %%
labels = data.position_labels()
looks = predictions.mean_attention(model, toks, 0)[:, labels.index("C2")]
plots.heatmap(
    looks,
    x=labels,
    y=[f"0.{head}" for head in range(4)],
    x_title="source",
    y_title="head",
    value_title="attention",
    title="Mean attention from the position that predicts C3",
    decimals=2,
)

# %% [markdown]
# Heads 0.2 and 0.3 look equally at A3 and B3. So the MLP is given, roughly, one vector for A3
# *plus* one for B3. The other two heads rest on `+`; for the other digits, they fetch the columns
# that decide the carry.
#
# With only a hundred pairs of digits, we can look at all that a neuron does.


# %% tags=["answer"]
def neuron_maps(
    model: TransformerBridge, toks: Int[Tensor, "batch seq"], digit: int, layer: int = 0
) -> Float[Tensor, "10 10 neuron"]:
    """How each neuron responds to each pair of digits, while the model is adding that pair.

    Entry [i, j, n] is neuron n's mean value after its ReLU, at the position that predicts answer
    digit `digit`, over the sums in which that digit's column has i in A and j in B. It is NaN if
    `toks` has no such sum. An MLP's hook points are `blocks.N.mlp.hook_pre` and `hook_post`.

    The checks also use random models, with more layers and sums of other lengths.

    >>> maps = neuron_maps(model, data.encode("1234+4321"), 3)
    >>> maps.shape, maps[..., 0].isfinite().nonzero().tolist()
    (torch.Size([10, 10, 256]), [[4, 1]])
    """
    ### BEGIN SOLUTION
    a, b, _ = data.split(toks)
    pos = data.answer_positions(a.shape[1]).start + digit
    values = read(model, toks, Place(f"blocks.{layer}.mlp.hook_post", pos))
    return trig.pair_means(values, a[:, digit], b[:, digit])
    ### END SOLUTION


# %% [markdown]
# That is what a neuron reads. The other half of its meaning is what it writes. In this model
# nothing comes after the MLP but the unembedding, so the weights alone can tell us.


# %% tags=["answer"]
def logit_effects(model: TransformerBridge, layer: int = 0) -> Float[Tensor, "neuron 10"]:
    """Which digits each neuron votes for, and against.

    Entry [n, d] is the change in digit d's logit when neuron n rises by 1, less the mean change in
    the ten digits' logits. Count the direct path alone, and ignore the final LayerNorm: for any one
    sum it scales all the logits alike. `model.W_out` is [layer, neuron, d_model].

    >>> effects = logit_effects(model)
    >>> effects.shape, bool(effects.sum(1).abs().max() < 1e-4)
    (torch.Size([256, 10]), True)
    """
    ### BEGIN SOLUTION
    effects = model.W_out[layer] @ model.W_U[:, :10]
    return effects - effects.mean(1, keepdim=True)
    ### END SOLUTION


# %% [markdown]
# A neuron matters if it both varies and votes, so we rank them by the product of the two. Weight
# decay has silenced many. We call a neuron *live* if its product is at least a twentieth of the
# largest.
#
# **Predict.** Sketch the map of a neuron for "(A + B) mod 10 is 7". Then look for one.

# %%
a, b, answer = data.split(toks)
maps, effects = neuron_maps(model, toks, 3).float(), logit_effects(model).float()
strength = maps.std((0, 1)) * effects.norm(dim=1)
live = strength.argsort(descending=True)[: int((strength > strength.max() / 20).sum())]
print(f"{len(live)} of the 256 neurons are live.")
shown = live[[0, 1, 2, 9, 13, 18, 22, 30]]
plots.neuron_cards(
    maps[..., shown],
    effects[shown],
    names=[f"neuron {n}" for n in shown.tolist()],
    title="Eight live neurons: what they respond to, and their votes",
)

# %% [markdown]
# A neuron for one sum would be a diagonal stripe. There is none: (A + B) mod 10 explains under 25%
# of the variance of any live neuron's map. Instead we see *plaids*, with the same stripes across
# and down. And each neuron votes for several digits, evenly spaced. Stripes and even spacing
# suggest waves, so let us measure them.
#
# ## Waves
#
# A wave on the numbers $x = 0, \dots, p - 1$ is
#
# $$\cos\left(\frac{2 \pi k x}{p} - \varphi\right) .$$
#
# Its **frequency** $k$ counts its peaks, and its **phase** $\varphi$ says where they are. In lesson
# 6 you found how much of each frequency a matrix holds. Now we need the phase too.


# %% tags=["answer"]
def strongest_wave(
    signals: Float[Tensor, "*batch p"],
) -> tuple[Int[Tensor, "*batch"], Float[Tensor, "*batch"], Float[Tensor, "*batch"]]:
    """For each signal, the one wave that fits it best: (frequency, phase, share).

    The fit is a constant plus a positive multiple of cos(2 pi k x / p - phase), by least squares.
    The frequency k is above 0 and below p / 2, and the phase is from -pi to pi. `share` is the
    share of the signal's variance that the wave explains. No signal is constant.

    >>> signal = 5 + 2 * torch.cos(2 * math.pi * 3 * torch.arange(10) / 10 - 1.0)
    >>> [round(float(part), 3) for part in strongest_wave(signal)]
    [3.0, 1.0, 1.0]
    """
    ### BEGIN SOLUTION
    p = signals.shape[-1]
    angles = math.tau * torch.arange(p)[:, None] * torch.arange(1, p / 2) / p  # [x, frequency]
    with_cos, with_sin = signals @ angles.cos(), signals @ angles.sin()
    power, best = (with_cos**2 + with_sin**2).max(-1)
    phase = torch.atan2(with_sin, with_cos).gather(-1, best[..., None])[..., 0]
    return best + 1, phase, 2 * power / p**2 / signals.var(-1, correction=0)
    ### END SOLUTION


# %% [markdown]
# For each live neuron we fit one wave to what it reads, which is its map averaged over B, and one
# to its votes.

# %%
k_in, phase_in, share_in = strongest_wave(maps.mean(1).T[live])
k_out, phase_out, share_out = strongest_wave(effects[live])
counts = [[((k_in == i) & (k_out == j)).sum() for j in range(1, 5)] for i in range(1, 5)]
plots.heatmap(
    counts,
    x=range(1, 5),
    y=range(1, 5),
    x_title="frequency of its votes",
    y_title="frequency that it reads",
    value_title="live neurons",
    title="Each neuron's frequency, in and out",
    decimals=0,
)

# %% [markdown]
# More than 80% of the live neurons vote at the frequency that they read, where chance would give
# about a third. The frequencies are 1, 2 and 3. The attention-only model used just the first: that
# was its circle.
#
# Why would a plaid help? Write $\alpha = 2 \pi k A / p$ and $\beta = 2 \pi k B / p$. Before its
# ReLU, such a neuron holds a wave in A plus the same wave in B:
#
# $$\cos(\alpha - \varphi) + \cos(\beta - \varphi) = 2 \cos\frac{\alpha - \beta}{2} \,
# \cos\left(\frac{\alpha + \beta}{2} - \varphi\right) .$$
#
# The sum is already there, but halved, and times a factor whose sign keeps changing. Now
# $\operatorname{ReLU}(z) = (z + |z|) / 2$. The absolute value drops that sign. And $|\cos t|$
# repeats twice as fast as $\cos t$, which undoes the halving. So the neuron's output contains a
# positive multiple of
#
# $$\cos(\alpha + \beta - 2 \varphi) ,$$
#
# a wave in the **sum**. Let it vote for each answer $C$ by $\cos(\gamma - 2 \varphi)$, where
# $\gamma = 2 \pi k C / p$. Over many neurons with phases all round the circle, the other terms
# cancel, and the votes add up to a multiple of $\cos(\alpha + \beta - \gamma)$. That is largest
# when $C = A + B$, modulo $p$.
#
# If the story is right, the logits themselves are waves in A + B. We can cut those out and see.


# %% tags=["answer"]
def sum_waves(
    table: Float[Tensor, "a b answer"], frequencies: list[int]
) -> Float[Tensor, "a b answer"]:
    """The part of a table of logits that is made of waves in a + b, at the given frequencies.

    `table` is [p, p, p]. For each answer, fit its p * p logits by least squares with the cos and
    sin of 2 pi k (a + b) / p, for each k in `frequencies`, and no constant. Return the fit. The
    frequencies are different, above 0 and below p / 2, and there is at least one.

    >>> a, b, c = torch.meshgrid(*[torch.arange(7)] * 3, indexing="ij")
    >>> wanted = torch.cos(2 * math.pi * 2 * (a + b - c) / 7)
    >>> others = 3 + torch.cos(2 * math.pi * 2 * a / 7) + torch.sin(2 * math.pi * (a + b) / 7)
    >>> torch.allclose(sum_waves(wanted + others, [2]), wanted, atol=1e-4)
    True
    """
    ### BEGIN SOLUTION
    p = len(table)
    sums = (torch.arange(p)[:, None] + torch.arange(p)).flatten() % p
    angles = math.tau * sums[:, None] * torch.tensor(frequencies) / p
    waves = F.normalize(torch.cat([angles.cos(), angles.sin()], dim=1), dim=0)  # orthonormal
    return (waves @ (waves.T @ table.flatten(0, 1))).view(p, p, p)
    ### END SOLUTION


# %% [markdown]
# We try it on the model's logits for C3, as a table over the pairs. The control is the same table
# for the stream *before* the MLP, read through the unembedding.

# %%
before_mlp = read(model, toks, Place("blocks.0.hook_resid_mid", "C2"))
tables = {
    "the logits": predictions.answer_logits(model, toks)[:, 3],
    "before the MLP": model.unembed(model.ln_final(before_mlp)),
}
explained = {}
for name, logits in tables.items():
    table = trig.pair_means(logits[:, :10], a[:, 3], b[:, 3])
    table = table - table.mean((0, 1)) - table.mean(2, keepdim=True) + table.mean()
    explained[name] = [
        sum_waves(table, [k]).square().sum() / table.square().sum() for k in (1, 2, 3, 4)
    ]
plots.bars(
    explained,
    x=range(1, 5),
    x_title="frequency",
    y_title="share of variance",
    title="Waves in A3 + B3",
)

# %% [markdown]
# Three waves in A + B explain more than 95% of the logits' variance over the pairs. Before the MLP
# they explain under 5%. The neurons do the adding, although no one of them shows the sum.
#
# **Question 1.** A colleague looks through all 256 maps, finds no neuron for any sum, and concludes
# that the MLP does not compute the sum. Explain how it does. Why would the same weights fail if we
# took the ReLU out?

# %% [markdown] tags=["written"] points=2
# The sum is held by the population. Each neuron's output has a small part that is a wave in A + B,
# beside larger parts that depend on A alone or on B alone. Neurons with different phases vote so
# that the waves in A + B reinforce at the right digit, while the other parts cancel. One neuron's
# map shows mostly the parts that cancel.
#
# Without the ReLU, every neuron would be a function of A plus a function of B, and so would every
# logit, but for LayerNorm's scale. Then the lead of one digit over another would change with A in
# the same way for every B. Which digit wins depends on A and B together, so it needs a term that
# joins them, and the ReLU makes that term.

# %% [markdown]
# ## A prediction
#
# Why three frequencies? Each one puts the ten digits on a circle, in its own order.

# %%
angles = math.tau * torch.arange(1, 4)[:, None] * torch.arange(10) / 10
plots.digit_plane(
    torch.stack([angles.cos(), angles.sin()], dim=-1),
    facets=[f"frequency {k}" for k in (1, 2, 3)],
    x_title="cos",
    y_title="sin",
    title="The ten digits, as each frequency sees them",
)

# %% [markdown]
# One wave can hardly tell apart digits that are neighbours on its circle. The three have different
# neighbours, so together they leave no doubt. If we understand this, we should be able to make the
# model commit a mistake *of our choosing*.


# %% tags=["answer"]
def neurons_to_confuse(model: TransformerBridge, offset: int) -> list[int]:
    """Open. Neurons whose loss makes the model miss C3 by `offset`, which is 3 or 5.

    The experiment holds your neurons at their means, as `neurons.logits_without(model, toks, 3,
    yours)` does, on ordinary sums. It counts the sums in which C3 is then `offset` too high or too
    low, modulo 10. The goal is 35% of the sums for an offset of 3, and 18% for an offset of 5.

    `model` is `mlp_adder`, with its neurons in another order. List as many as you like.

    >>> set(neurons_to_confuse(model, 5)) < set(range(256))
    True
    """
    ### BEGIN SOLUTION
    keep = {3: 3, 5: 2}[offset]  # the circle on which digits that far apart lie closest
    power = torch.fft.rfft(logit_effects(model)).abs()
    return (power.argmax(1) != keep).nonzero()[:, 0].tolist()
    ### END SOLUTION


# %% [markdown]
# The control takes away as many live neurons as you do for an offset of 5, chosen at random.

# %%
chosen = {f"yours, for {offset}": neurons_to_confuse(model, offset) for offset in (3, 5)}
as_many = int(torch.isin(live, torch.as_tensor(chosen["yours, for 5"])).sum())
shuffled = torch.randperm(len(live), generator=torch.Generator().manual_seed(0))
chosen["random"] = live[shuffled[:as_many]]
misses = {}
for name, silenced in chosen.items():
    offset = (neurons.logits_without(model, toks, 3, silenced).argmax(-1) - answer[:, 3]) % 10
    misses[name] = torch.minimum(offset, 10 - offset).bincount(minlength=6) / len(toks)
plots.bars(
    misses,
    x_title="how far C3 is from the right digit, modulo 10",
    y_title="share of sums",
    title="Three ways to break the model",
)

# %% [markdown]
# <details><summary>Once you have passed: the neurons that we chose</summary>
#
# With frequency 3 alone, about 49% of the sums miss by 3. With frequency 2 alone, about 28% miss by
# 5, which the random control does in under 15%. The second result is the less clean. The neurons
# are not pure waves, and with some of them gone, the terms in A alone and in B alone no longer
# cancel.
#
# </details>
#
# ## And the carry?
#
# The same neurons work at every answer position. To add a carry, some of them would have to vote
# for a later digit than the rule "output phase $= 2 \varphi$" gives. So for each live neuron of
# frequency 2 or 3, we measure by how many digits its votes *lead* that rule. Then we ask whether it
# fires more for C2 when a carry comes in.

# %%
lead = ((phase_out - 2 * phase_in + math.pi) % math.tau - math.pi) / (math.tau * k_out / 10)
at_tens, carried = neurons.activations(model, toks, 2)[:, live], data.carries(toks)[:, 2] == 1
liking = at_tens[carried].mean(0) / (at_tens[carried].mean(0) + at_tens[~carried].mean(0))
points = torch.stack([liking, lead.float()], dim=1)
plots.scatter(
    {f"frequency {k}": points[(k_in == k) & (k_out == k)] for k in (2, 3)},
    x_title="share of its firing that comes with a carry",
    y_title="lead of its votes, in digits",
    title="Neurons that like a carry vote for later digits",
)

# %% [markdown]
# The two go together, with a correlation above 0.5. Many neurons all but fall silent when a carry
# comes, and every one of those votes behind the rule. Most of those that stay on vote ahead of it.
# This suggests that the model has no separate step for adding 1: the carry changes *which neurons
# vote*.
#
# ## Build one
#
# The best test of understanding is to write the weights yourself. We drop the attention and the
# carry, and keep the core: two numbers modulo $p$, and one layer of ReLU neurons. With $p^2$
# neurons you could give each pair its own. You get 32.


# %% tags=["answer"]
def build_adder(
    p: int, n: int
) -> tuple[Float[Tensor, "p n"], Float[Tensor, "p n"], Float[Tensor, "n p"]]:
    """Open. Weights (from_a, from_b, W_out) with which n neurons add modulo p.

    For two numbers a and b below p, the logits are relu(from_a[a] + from_b[b]) @ W_out. The goal:
    for every pair, (a + b) mod p has strictly the largest logit. p is odd and at most 101, and n is
    32. You may leave neurons at zero. No training is needed.

    >>> from_a, from_b, W_out = build_adder(47, 32)
    >>> int((F.relu(from_a[40] + from_b[10]) @ W_out).argmax())
    3
    """
    ### BEGIN SOLUTION
    angles = math.tau * torch.arange(p)[:, None] / p
    phases = math.tau * torch.arange(n) / n
    reads = torch.cos(angles - phases)
    return reads, reads, torch.cos(angles - 2 * phases).T
    ### END SOLUTION


# %%
from_a, from_b, W_out = build_adder(47, 32)
built = F.relu(from_a[:, None] + from_b[None]) @ W_out
plots.heatmap(
    built.argmax(-1),
    x_title="b",
    y_title="a",
    value_title="answer",
    title="What your network says for a + b, modulo 47",
)

# %% [markdown]
# <details><summary>Once you have passed: two ways to build it</summary>
#
# Ours uses one frequency, and is the formula above and nothing more. Or four neurons can add the
# numbers as numbers, and take off $p$ when the total is too large.
#
# </details>
#
# There is more than one way to build it. Which does training find, and when?
#
# ## Grokking
#
# `modular.load_run()` holds checkpoints of a network like yours, with 128 neurons. It looks a and b
# up in one embedding `W_E`, so that `from_a` is `W_E @ W_a`. It was trained with weight decay to
# add modulo 47, on 45% of the pairs. The others were held out. A checkpoint's `table()` gives its
# logits for every pair.
#
# **Predict.** Sketch the accuracy on the training pairs, and on the held-out ones.

# %%
run = modular.load_run()
steps = list(run.models)
right = (torch.arange(47)[:, None] + torch.arange(47)) % 47


def accuracies(run: modular.Run, pairs: Tensor) -> Tensor:
    """At each checkpoint, the share of these pairs that it gets right."""
    hits = torch.stack([net.table().argmax(-1) == right for net in run.models.values()])
    return hits[:, pairs].float().mean(1)


no_decay = modular.train_run(weight_decay=0)  # the control; it takes a few seconds
curves = {
    "training pairs": accuracies(run, run.trained_on),
    "held-out pairs": accuracies(run, ~run.trained_on),
    "held-out, with no weight decay": accuracies(no_decay, ~no_decay.trained_on),
}
plots.lines(curves, x=steps, y_title="accuracy", title="Learning to add modulo 47")

# %% [markdown]
# By step 100 the network has every training pair right. At step 700 it still gets under 3% of the
# others, no better than a guess: it has memorised. Then, with nothing left to fit, it generalises,
# and by step 2000 it gets more than 99%. This is **grokking**. Without weight decay, the same run
# ends below 3%.
#
# From outside, the change is sudden. Here is the inside: the share of the embedding at each
# frequency, as training goes on.

# %%
power = torch.stack(
    [torch.fft.rfft(net.W_E, dim=0).abs().square().sum(1)[1:] for net in run.models.values()]
)
spectra = power / power.sum(1, keepdim=True)
key = ((spectra[-1] > 0.05).nonzero()[:, 0] + 1).tolist()
print("The key frequencies:", key)
plots.heatmap(
    spectra[::2].T,
    x=steps[::2],
    y=range(1, 24),
    x_title="step",
    y_title="frequency",
    value_title="share of the embedding",
    title="A few frequencies take over",
)

# %% [markdown]
# Six **key frequencies** end with more than 90% of the embedding. Another seed picks others. With
# no carry to handle, the rule for the phases should now hold closely.

# %%
final = run.models[steps[-1]]
_, phase_a, _ = strongest_wave((final.W_E @ final.W_a).T)
_, phase_b, _ = strongest_wave((final.W_E @ final.W_b).T)
_, phase_c, purity = strongest_wave(final.W_out)
phases = torch.stack([(phase_a + phase_b + math.pi) % math.tau - math.pi, phase_c], dim=1)
plots.scatter(
    {"votes are nearly one wave": phases[purity > 0.8], "the others": phases[purity <= 0.8]},
    x_title="phase in a + phase in b",
    y_title="phase of the votes",
    title="The 128 neurons of the last checkpoint",
)

# %% [markdown]
# The median neuron is within 0.1 radians of the diagonal, where unrelated phases would put it near
# $\pi / 2$. Training has found the same formula, once for each key frequency.
#
# ## Progress that the accuracy hides
#
# Now that we know the final algorithm, we can look for it in the early checkpoints. Split each
# one's logits in two: the waves in a + b at the key frequencies, and the rest. Then ask two
# questions. How well would the waves do alone, on pairs that the network has not seen? That is the
# **restricted loss**. And how well does the rest do alone, on the pairs that it could have
# memorised? That is the **excluded loss**.


# %% tags=["answer"]
def progress_measures(
    table: Float[Tensor, "a b answer"], frequencies: list[int], trained_on: Bool[Tensor, "a b"]
) -> tuple[float, float]:
    """The two questions above, as mean cross-entropies: (restricted loss, excluded loss).

    The restricted logits keep the `sum_waves` of the table, and also each answer's mean logit over
    all pairs, which acts as a bias. The excluded logits keep all but the `sum_waves`.
    `trained_on` is True for the training pairs. The right answer is (a + b) mod p.

    Logits that are one perfect wave need nothing else, and without it they only guess:

    >>> a, b, c = torch.meshgrid(*[torch.arange(7)] * 3, indexing="ij")
    >>> table = 50 * torch.cos(2 * math.pi * (a + b - c) / 7)
    >>> [round(loss, 3) for loss in progress_measures(table, [1], (a < b)[..., 0])]
    [0.0, 1.946]
    """
    ### BEGIN SOLUTION
    p = len(table)
    right = (torch.arange(p)[:, None] + torch.arange(p)) % p
    waves = sum_waves(table, frequencies)
    restricted, excluded = waves + table.mean((0, 1)), table - waves
    return (
        F.cross_entropy(restricted[~trained_on], right[~trained_on]).item(),
        F.cross_entropy(excluded[trained_on], right[trained_on]).item(),
    )
    ### END SOLUTION


# %% [markdown]
# The waves are fitted over all pairs, training pairs included. So even pure memorising leaves a
# trace in them, at every frequency. Our control is therefore six *other* frequencies.
#
# **Predict.** When does the restricted loss start to fall?

# %%
others = [k for k in range(1, 24) if k not in key][:6]
losses = {
    name: [] for name in ("training", "held-out", "restricted", "excluded", "restricted: control")
}
for net in run.models.values():
    table = net.table()
    measured = (
        modular.pair_loss(table, run.trained_on),
        modular.pair_loss(table, ~run.trained_on),
        *progress_measures(table, key, run.trained_on),
        progress_measures(table, others, run.trained_on)[0],
    )
    for curve, loss in zip(losses.values(), measured, strict=True):
        curve.append(loss)
plots.lines(losses, x=steps, y_title="loss", log_y=True, title="The same run, from inside")

# %% [markdown]
# At step 900 the network gets under 10% of the held-out pairs right, and its loss on them is far
# worse than a guess's. Yet the restricted loss is already below 0.5, while the control stays above
# 2.5 throughout. The algorithm is there, and is drowned by the memorised part.
#
# The excluded loss tells the other half. It is low at first, when the training pairs are memorised.
# It then climbs more than tenfold while the training loss keeps falling: the work is being handed
# over to the waves.
#
# **Question 2.** Someone says: "Nothing happens until step 900, and then the network suddenly
# discovers the algorithm." Correct them from the figures, and say what weight decay has to do with
# it. Then give one reason why the restricted loss could not simply be used as an early warning in a
# new training run.

# %% [markdown] tags=["written"] points=2
# The algorithm grows steadily through the plateau. The key frequencies' share of the embedding
# rises, and the restricted loss falls far below its control, while held-out accuracy is still near
# zero. The memorised part gives large wrong logits on unseen pairs, and hides it. Accuracy jumps
# only when the waves come to outweigh that part.
#
# Both parts fit the training pairs, but the waves do it with smaller weights. So weight decay keeps
# moving the work to them after the training loss is tiny. Without it the run does not generalise in
# this time.
#
# The measure uses hindsight. We chose its frequencies from the last checkpoint, and its form from
# having reverse-engineered the algorithm. In a new run we would know neither.

# %% [markdown]
# ## What we have
#
# An MLP adds with waves. Each neuron reads one frequency, its ReLU turns waves in A and in B into a
# wave in A + B, and the votes of many neurons peak at the answer. That account predicted which
# mistakes an ablation would cause, and was enough to build an adder by hand.
#
# No neuron stood for a digit, a sum or a carry alone. Neurons are real units, but they are not the
# variables that we would name. The next lesson tries to learn better units from the activations.
#
# ### Further reading
#
# - Nanda and others (2023), [Progress measures for grokking via mechanistic
#   interpretability](https://arxiv.org/abs/2301.05217): the waves and the two losses, in a
#   transformer.
# - Kantamneni and Tegmark (2025), [Language Models Use Trigonometry to Do
#   Addition](https://arxiv.org/abs/2502.00873): waves like these, in large models.
