# %% [markdown]
# # 16. Find a circuit that nobody names for you
#
# In lesson 11 we knew what we were looking for: the demonstrations named the heads, and you
# confirmed them. Research is not like that. You have a behaviour, a model with 144 heads and 12
# MLPs, and no list. **Can you find the circuit yourself?**
#
# You will build a search that names nothing in advance, try it on the adder, where we know the
# answer, and then turn it on this:
#
# > The war lasted from the year 1732 to the year 17...
#
# GPT-2 knows that the next token should be above 32, as Hanna and others (2023) showed. Your last
# exercise is to hand in the part of GPT-2 that knows it.
#
# **This lesson needs GPT-2 (550 MB, downloaded once) and about 4 GB of memory.** So does the last
# exercise. The others are checked on tiny models, and work offline. It builds on lessons 9 and 11.
# Leave your arguments unchanged, and leave no hooks on the model.

# %% tags=["setup"]
import bisect
import pprint
import random
from collections.abc import Callable
from functools import partial

import einops
import torch
from jaxtyping import Float, Int
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

import graders
import sumtrans
from graders import check
from sumtrans import carry, data, edges, patching, plots, progress
from sumtrans.gpt2 import load_gpt2, random_gpt2

Edge = tuple[str, str]  # (sender, receiver)

model = random_gpt2()  # tiny and untrained, for trying out your functions
toks = torch.tensor([[0, 7, 1, 8, 7, 8, 3], [0, 9, 1, 7, 2, 9, 3]])
donor_toks = torch.tensor([[0, 4, 1, 8, 7, 5, 3], [0, 6, 1, 7, 2, 4, 3]])
metric = partial(patching.logit_diff, pos=-1, right=toks[:, 1], wrong=donor_toks[:, 1])

# %% [markdown]
# ## Search by signature
#
# The oldest way to find a part is to describe what it would do, and score every candidate. An
# **induction head** continues a repeat. Having read "... A B ... A", it looks from the second A to
# the B that followed the first, so that the model can predict B again.


# %% tags=["answer"]
def induction_scores(
    model: TransformerBridge, toks: Int[Tensor, "batch seq"]
) -> Float[Tensor, "layer head"]:
    """For each head, the share of its attention that goes where induction would send it.

    A repeat is a position whose token has occurred earlier in its row, once or more. From a repeat,
    count the attention to all positions that come directly after one of those earlier copies. Take
    the mean over all the repeats in the batch. Rows need not be periodic.

    In 5 5 the only repeat is position 1, and the position after the earlier copy is itself:

    >>> pair = torch.tensor([[5, 5]])
    >>> pattern = model.run_with_cache(pair)[1]["pattern", 2]
    >>> torch.allclose(induction_scores(model, pair)[2], pattern[0, :, 1, 1])
    True
    """
    ### BEGIN SOLUTION
    _, cache = model.run_with_cache(toks, names_filter=lambda name: name.endswith("hook_pattern"))
    patterns = torch.stack([cache["pattern", layer] for layer in range(model.cfg.n_layers)])
    copies = (toks[:, :, None] == toks[:, None]).tril(-1)  # [batch, destination, source]
    paid = torch.einsum("lbhds,bds->lh", patterns[..., 1:], copies[..., :-1].float())
    return paid / copies.any(-1).sum()
    ### END SOLUTION


# %% [markdown]
# We give GPT-2 phrases of 20 random tokens, each said twice. It cannot have learnt them, so
# whatever it does with the second half, it does by looking back.
#
# **Predict.** An induction head must know which token came *before* each source. Could it be in
# layer 0?

# %%
gpt2 = load_gpt2()
phrases = torch.randint(1000, 20000, (4, 20), generator=torch.Generator().manual_seed(0))
repeated = torch.cat([torch.full((4, 1), gpt2.tokenizer.bos_token_id), phrases, phrases], 1)
induction = induction_scores(gpt2, repeated)
plots.head_effects(induction, value_title="share of attention", title="Induction scores in GPT-2")

# %% [markdown]
# Five heads stand out: 5.1, 5.5, 6.9, 7.2 and 7.10 each give more than 70% of their attention to
# that one place, while the median head gives it less than 3%. None is in the first five layers:
# earlier heads must first write each token's predecessor into the stream.
#
# That was quick, but we had to know the signature beforehand, and a head that looks is not always
# heard. We want a search that starts from the behaviour alone.
#
# ## Edges
#
# Every part of a transformer reads the sum of what earlier parts wrote. So we can split its input
# by sender, and draw the model as a graph. An **edge** is a pair of names, (sender, receiver):
#
# | | Names | |
# |---|---|---|
# | senders | `"embed"`, `"5.1"`, `"mlp3"` | the embeddings, a head, an MLP |
# | receivers | `"5.1.q"`, `"5.1.k"`, `"5.1.v"`, `"mlp3"`, `"logits"` | a head has three inputs |
#
# To patch an edge is to give that one receiver the sender's output from the donor, at every
# position. A **circuit** is a list of edges, and to run it is to patch all the *others*:
# `edges.run_circuit(model, toks, donor_toks, circuit)` returns those logits. With all edges they
# are the model's own, and with none they are the donors'.
#
# GPT-2 has 32,491 edges, too many to patch one by one. The adder has 52, so there we can check any
# shortcut. Its prompts have no carry into C2, and their donors have one. We compare three things:
# patching each edge, the tangent of lesson 9, and **integrated gradients**. Those average the
# gradient over several runs, in which the embeddings move step by step towards the donors'.
#
# **Predict.** You know the carry's path: the digits, head 0.2, the queries of layer 1, the logits.
# On which of its edges will the tangent fail?

# %%
adder = sumtrans.load_model().requires_grad_(False)
sums, twins = carry.carry_pairs(64, digit=2)
own, donated = (data.split(side)[2][:, 2] for side in (sums, twins))
digit_metric = partial(patching.logit_diff, pos=11, right=own, wrong=donated)
adding = adder, sums, twins, digit_metric

every = edges.all_edges(adder)
unpatched = digit_metric(adder(sums))
exact = {
    edge: float(
        digit_metric(edges.run_circuit(adder, sums, twins, set(every) - {edge})) - unpatched
    )
    for edge in every
}
by_method = {
    "patched": exact,
    "tangent": edges.edge_scores(*adding),
    "integrated, 8 steps": edges.edge_scores(*adding, steps=8),
}
strongest = edges.top_edges(exact, 7)
plots.bars(
    {name: [scores[edge] for edge in strongest] for name, scores in by_method.items()},
    x=["<br>→ ".join(edge) for edge in strongest],
    y_title="change in logit difference",
    title="The adder's seven strongest edges, and two estimates of each",
)

# %% [markdown]
# A negative score means that patching the edge does harm: the behaviour needs it. The strongest
# edge brings the digits to the values of 0.2. Patching it costs about 17, and the tangent says
# about 1. Integrated gradients say about 17. They are still an estimate, and give only about half
# of the edge into the queries of 1.1. But they have the right sign on all seven edges, and the
# tangent has not.
#
# ## Score the edges yourself
#
# An edge's score is (the sender's output on the donors, minus its own) · (the gradient that reaches
# the stream through this receiver), summed over rows and positions. There are far fewer senders and
# receivers than edges, so one backward pass serves them all. You will write the part from heads to
# MLPs and logits. The library does the same for queries, keys and values.


# %% tags=["answer"]
def edge_attribution(
    model: TransformerBridge,
    toks: Int[Tensor, "batch seq"],
    donor_toks: Int[Tensor, "batch seq"],
    metric: Callable[[Tensor], Tensor],
    steps: int,
) -> Float[Tensor, "layer head receiver"]:
    """The score of the edge from each head to each MLP, in order, and last to the logits.

    Where there is no such edge, the entry is 0. A head's output is z @ W_O. An MLP reads the stream
    at blocks.L.ln2.hook_in, and the logits read it at ln_final.hook_in. Count only the gradient
    that passes through that receiver, LayerNorm included.

    Average the gradients over `steps` runs. In run k = 0, 1, ..., steps - 1, the embeddings at
    blocks.0.hook_resid_pre lie k / steps of the way from those of `toks` to the donors'. The change
    in a head's output is always the whole one, between the plain runs on `toks` and on the donors.

    Getting `steps` = 1 right earns part of the credit. The model's weights are frozen, so a plain
    run tracks no gradients.

    >>> scores = edge_attribution(model, toks, donor_toks, metric, 1)
    >>> scores.shape, (scores[1, 0] != 0).tolist()
    (torch.Size([3, 2, 4]), [False, True, True, True])
    """
    ### BEGIN SOLUTION
    layers, start = range(model.cfg.n_layers), "blocks.0.hook_resid_pre"
    names = [start, *(f"blocks.{layer}.attn.hook_z" for layer in layers)]
    own, donor = (model.run_with_cache(side, names_filter=names)[1] for side in (toks, donor_toks))
    change = torch.stack([donor["z", layer] - own["z", layer] for layer in layers])
    receivers = [*(f"blocks.{layer}.ln2.hook_in" for layer in layers), "ln_final.hook_in"]

    def gradients(share: float) -> Float[Tensor, "receiver batch seq d_model"]:
        embeddings, inputs = own[start].lerp(donor[start], share).requires_grad_(), []

        def fork(stream: Tensor, hook: object) -> Tensor:
            inputs.append(stream.clone())  # only this receiver reads the copy
            return inputs[-1]

        hooks = [(start, lambda stream, hook: embeddings), *((name, fork) for name in receivers)]
        logits = model.run_with_hooks(toks, fwd_hooks=hooks)
        return torch.stack(torch.autograd.grad(metric(logits), inputs))

    mean = sum(gradients(k / steps) for k in range(steps)) / steps
    outputs = torch.einsum("lbshd,lhdm->lhbsm", change, model.W_O)
    return torch.einsum("lhbsm,rbsm->hlr", outputs, mean).triu().transpose(0, 1)
    ### END SOLUTION


# %% [markdown]
# Now the years. Each prompt's donor starts in a year that ends in 01, after which almost any ending
# would do. The metric is the probability of the endings above the *prompt's* year, minus that of
# the others. We use two forms of sentence, whose lengths differ, so we pad on the left: then
# position -1 is every row's last token. The library sees the padding. Your `edge_attribution` knows
# nothing of it, so it gets the rows of the longer sentence alone.

# %%
stories = ["The {} lasted from the year {} to the year {}", "The {} began in {} and ended in {}"]
events = ["war", "siege", "dynasty", "famine"]
starts = torch.tensor([1607, 1713, 1719, 1625, 1731, 1636, 1642, 1748,
                       1654, 1759, 1765, 1671, 1777, 1683, 1688, 1794])  # fmt: skip
endings = [gpt2.to_single_token(f"{ending:02}") for ending in range(100)]


def tell(years: Tensor) -> Tensor:
    texts = [
        stories[i % 2].format(events[i // 2 % 4], year, year // 100)
        for i, year in enumerate(years.tolist())
    ]
    return gpt2.to_tokens(texts, padding_side="left")


def later_minus_earlier(logits: Tensor, years: Tensor = starts) -> Tensor:
    probabilities = logits[:, -1].softmax(-1)[:, endings]
    later = torch.arange(100) > years[:, None] % 100
    return probabilities.where(later, -probabilities).sum(1).mean()


prompts, donors = tell(starts), tell(starts // 100 * 100 + 1)
comparing = gpt2, prompts, donors, later_minus_earlier
levels = [later_minus_earlier(patching.run_prompts(gpt2, side)) for side in (prompts, donors)]
print(*gpt2.to_str_tokens(prompts[0]), sep="|")
print(f"The metric is {levels[0]:.2f} on the prompts and {levels[1]:.2f} on their donors.")

longer = partial(later_minus_earlier, years=starts[::2])
to_mlps = edge_attribution(gpt2, prompts[::2], donors[::2], longer, 2).flatten(0, 1)
loudest = to_mlps.abs().amax(1).topk(8).indices.sort().values
plots.heatmap(
    to_mlps[loudest],
    x=[*(f"mlp{layer}" for layer in range(12)), "logits"],
    y=[f"{i // 12}.{i % 12}" for i in loudest.tolist()],
    x_title="receiver",
    y_title="head",
    value_title="score",
    title="The eight heads with the strongest edges to MLPs or logits",
    decimals=2,
)

# %% [markdown]
# GPT-2 has the behaviour: the metric is about 0.9 on the prompts, and about -0.6 on their donors.
# And unlike the name movers of lesson 11, the heads here say little to the logits. The loudest is
# 9.1, and most of what it says goes to the MLPs of layers 9 and 10.
#
# ## From scores to a circuit
#
# The obvious circuit is the edges with the largest scores. But an edge can be **dead**. If no path
# of the circuit reaches its sender from the embedding, the sender sees only the donor, and the edge
# carries the donor's value after all. If no path leads on from its receiver to the logits, what it
# carries is lost.


# %% tags=["answer"]
def live_edges(circuit: list[Edge]) -> list[Edge]:
    """The edges that lie on some path from "embed" to "logits" within `circuit`, in their order.

    A path that enters a head by any of its three inputs can leave by any edge that the head sends.
    The edges come in any order, and none comes twice.

    >>> live_edges([("0.1", "logits"), ("embed", "mlp0"), ("embed", "0.1.v")])
    [('0.1', 'logits'), ('embed', '0.1.v')]
    """
    ### BEGIN SOLUTION
    node = {to: to[:-2] if to.endswith(("q", "k", "v")) else to for _, to in circuit}
    fed = {"embed", *node.values()}
    heard = {"logits", *(sender for sender, _ in circuit)}
    kept = [(sender, to) for sender, to in circuit if sender in fed and node[to] in heard]
    return kept if len(kept) == len(circuit) else live_edges(kept)
    ### END SOLUTION


# %% [markdown]
# A ranking is only a claim, and running its circuits is the test. A circuit's **faithfulness** is
# how far it takes the metric from the empty circuit's value to the whole model's. Any method gets
# there with enough edges, so we compare methods by a curve of faithfulness against size.


# %% tags=["answer"]
def faithfulness_curve(
    model: TransformerBridge,
    toks: Int[Tensor, "batch seq"],
    donor_toks: Int[Tensor, "batch seq"],
    metric: Callable[[Tensor], Tensor],
    scores: dict[Edge, float],
    sizes: list[int],
) -> Float[Tensor, " size"]:
    """For each size, the faithfulness of the largest circuit that `scores` suggests within it.

    Rank the edges by the magnitude of their scores. A size's circuit is the live edges among the
    top k, for the largest k that leaves at most that many alive.

    Faithfulness is linear in the metric: 0 for no edges, and 1 for all. Use `edges.run_circuit`,
    and `patching.run_prompts(model, toks)` for a plain run, since both allow for padding. Do not
    try every k: GPT-2 has too many.

    >>> scores = edges.edge_scores(model, toks, donor_toks, metric)
    >>> curve = faithfulness_curve(model, toks, donor_toks, metric, scores, [0, len(scores)])
    >>> torch.allclose(curve, torch.tensor([0.0, 1.0]), atol=1e-3)
    True
    """
    ### BEGIN SOLUTION
    ranked = sorted(scores, key=lambda edge: -abs(scores[edge]))
    whole, empty = (metric(patching.run_prompts(model, side)) for side in (toks, donor_toks))
    found = []
    for size in progress(sizes):
        counts = range(1, len(ranked) + 1)
        k = bisect.bisect_right(counts, size, key=lambda k: len(live_edges(ranked[:k])))
        found.append(metric(edges.run_circuit(model, toks, donor_toks, live_edges(ranked[:k]))))
    return (torch.stack(found) - empty) / (whole - empty)
    ### END SOLUTION


# %% [markdown]
# The adder first. As a control, we deal the integrated scores out to the edges at random.
#
# **Predict.** The tangent found the edges into the logits well. What will its best six edges do?


# %%
def shuffled(scores: dict[Edge, float], seed: int = 0) -> dict[Edge, float]:
    return dict(
        zip(random.Random(seed).sample(list(scores), len(scores)), scores.values(), strict=True)
    )


by_method["shuffled"] = shuffled(by_method["integrated, 8 steps"])
few = [3, 4, 5, 6, 8, 10, 14, 20]
adder_curves = {name: faithfulness_curve(*adding, s, few) for name, s in by_method.items()}
tangent_six = edges.top_edges(by_method["tangent"], 6)
print("The tangent's best six edges:", *tangent_six, sep="\n  ")
print("Of those, alive:", live_edges(tangent_six))
plots.faithfulness(adder_curves, sizes=few, title="The carry into C2")

# %% [markdown]
# With ten live edges, the tangent's circuit has a faithfulness of about 65%, and the integrated one
# about 90%, not far from the 96% of exact patching. The shuffled scores explain nothing. And the
# tangent's best six edges are all dead: the curve has to go further down its ranking to find six
# that live.
#
# **Question 1.** Why does the tangent score the edges into the logits well, and the edge into the
# values of 0.2 so badly? And why do its best six edges explain none of the behaviour, although
# most of them are truly important?

# %% [markdown] tags=["written"] points=2
# After an edge into the logits come only LayerNorm and the unembedding, which are nearly linear, so
# the slope is a fair guide to the whole change. What enters 0.2 acts by moving the attention of
# layer 1. In the prompts' run that softmax is saturated: a small change does nothing, so the
# gradient is small, although the whole change moves the attention to another place. Integration
# passes through the point where it moves.
#
# None of the six edges comes from the embedding. Every head then reads only the donor's tokens and
# sends the donor's values, so all six are dead, and the logits are the donors'. A circuit needs a
# whole path, and not just important pieces of one.

# %% [markdown]
# ## Better than a ranking
#
# Even exact patching ranks each edge by its loss from the *whole* model, which is not what it is
# worth to a small circuit. On a model as cheap as the adder, you can do better.


# %% tags=["answer"]
def search_edges(
    model: TransformerBridge,
    toks: Int[Tensor, "batch seq"],
    donor_toks: Int[Tensor, "batch seq"],
    metric: Callable[[Tensor], Tensor],
    budget: int,
) -> list[Edge]:
    """Open. At most `budget` edges, with a faithfulness of 0.92 or more on other such pairs.

    The check gives you a carry into some digit of a trained adder, whose heads may be in any order,
    with 64 pairs and a budget of 10. It then runs your circuit on 300 other pairs. A near miss
    earns up to half of the points. You may use the whole module `edges`. Each call has time for
    about 200 runs of the model, and `edges.faithfulness(model, toks, donor_toks, metric, circuits)`
    scores a list of circuits.

    >>> found = search_edges(model, toks, donor_toks, metric, 3)
    >>> len(found) <= 3, set(found) < set(edges.all_edges(model))
    (True, True)
    """
    ### BEGIN SOLUTION
    task = model, toks, donor_toks, metric
    circuit = edges.top_edges(edges.edge_scores(*task, steps=8), budget + 6)
    while len(circuit) > budget:
        smaller = [[edge for edge in circuit if edge != dropped] for dropped in circuit]
        circuit = smaller[edges.faithfulness(*task, smaller).argmax()]
    return circuit
    ### END SOLUTION


# %%
carry_circuit = search_edges(*adding, 10)
print(f"Faithfulness: {edges.faithfulness(*adding, [carry_circuit]).item():.2f}")
plots.circuit(carry_circuit, exact, title="The carry into C2, as your search found it")

# %% [markdown]
# Nobody told the search about head 0.2, and it should have found the story of lessons 5 and 9: that
# head reads the digits, and steers the heads of layer 1, which write the answer. So the method
# passes on a model whose answer we know.
#
# ## Greater-than in GPT-2
#
# Now all 32,491 edges. This cell is the slow one: it takes about a minute.
#
# **Predict.** How many edges will it take to reach a faithfulness of 80%?

# %%
tangent = edges.edge_scores(*comparing)
integrated = edges.edge_scores(*comparing, steps=5)
sizes = [15, 30, 60, 120]
curves = {
    "tangent": faithfulness_curve(*comparing, tangent, sizes),
    "integrated, 5 steps": faithfulness_curve(*comparing, integrated, sizes),
}
control = edges.faithfulness(*comparing, [edges.top_edges(shuffled(integrated), 3000)]).item()
print(f"The control, 3,000 edges chosen at random: {control:z.2f}")
plots.faithfulness(curves, sizes=sizes, title="Greater-than in GPT-2")

# %%
plots.edge_scores(integrated, most=30, title="The strongest edges, by integrated gradients")

# %% [markdown]
# Integration wins again: with 60 edges, fewer than one in 500, its circuit reaches about 80%, and
# the tangent's about 47%. The control, with fifty times as many edges, stays below 1%.
#
# Over to you. Those figures come from the same prompts that chose the edges. The check uses other
# sentences, so expect a lower figure there. The check cannot lend GPT-2 to your function, so do
# your search in cells of your own, and hand in its result.
# `edges.faithfulness(*comparing, [one, another])` tries out circuits, and
# `pprint.pp(circuit, compact=True)` prints one for you to paste.


# %% tags=["answer"]
def greater_than_circuit() -> list[Edge]:
    """Open. At most 60 of GPT-2's edges, with a faithfulness of 0.77 or more on greater-than.

    Paste the edges in as a list. Do not use `gpt2` here, nor a variable that was computed from it,
    such as `integrated`.

    The check runs your circuit on 32 prompts about years of the 1600s and 1700s, with donors and a
    metric like ours, but in four sentences that you have not seen. A course marks it on yet others.
    A miss earns up to half of the points, which fall evenly with faithfulness to none at 0.35.

    >>> circuit = greater_than_circuit()
    >>> len(circuit) <= 60, any(receiver == "logits" for _, receiver in circuit)
    (True, True)
    """
    ### BEGIN SOLUTION
    # The most negative integrated scores, taken in order until the live edges fill the budget.
    senders = {
        "0.1.v": "embed",
        "0.3.v": "embed",
        "0.5.v": "embed",
        "mlp0": "embed",
        "mlp1": "0.1 mlp0",
        "mlp2": "embed mlp0",
        "mlp3": "0.1 mlp0 mlp1",
        "5.1.v": "0.1 mlp0",
        "5.5.v": "mlp0 mlp2",
        "6.9.v": "0.1 mlp0",
        "7.10.v": "0.1 mlp0 mlp2",
        "8.8.v": "mlp0",
        "8.11.v": "0.1 mlp0 mlp1 mlp3",
        "mlp8": "5.1 5.5 6.9 7.10 8.8 8.11",
        "9.1.v": "0.1 0.3 0.5 mlp0 mlp1 mlp2 mlp3",
        "mlp9": "5.5 7.10 8.11 mlp8 9.1",
        "mlp10": "5.1 7.10 8.11 mlp8 9.1 mlp9",
        "mlp11": "mlp8 9.1 mlp9 mlp10",
        "logits": "mlp8 9.1 mlp9 mlp10 mlp11",
    }
    return [(sender, receiver) for receiver, names in senders.items() for sender in names.split()]
    ### END SOLUTION


# %%
circuit = greater_than_circuit()
plots.circuit(circuit, integrated, title="Your circuit for greater-than")

# %% [markdown]
# <details><summary>Once you have passed: what our circuit shows</summary>
#
# Read your graph from the bottom. In ours, the first MLPs and three heads of layer 0 work on the
# year's last two digits. Seven heads of layers 5 to 9 take that in through their values alone, and
# hand it to the MLPs of layers 8 to 11, which write most of the answer. And four of those heads are
# 5.1, 5.5, 6.9 and 7.10, which you found by their signature! The prompt ends in a second " 17", and
# the year's ending is what followed the first. Two searches that share nothing have met.
#
# No edge of ours enters a query or a key. That does not mean that it is unimportant where the heads
# look: they look at the same place in the donors.
#
# </details>
#
# **Question 2.** A colleague reads your result as "these edges are all that GPT-2 needs to compare
# years, and the higher the faithfulness, the truer the circuit". Give one reason to doubt each half
# of that. For one of them, propose an experiment.

# %% [markdown] tags=["written"] points=2
# The other edges are not removed. They carry the donors' values, and a donor shares the sentence,
# the century and the need for a two-digit ending. Whatever works out those things is still at work,
# unseen, so the circuit holds only what tells one starting year from another. With donors that
# change more, such as a sentence that asks for no year, its faithfulness should collapse.
#
# And faithfulness is one mean of one metric. Leaving out the edges that work against the metric
# raises it, even past 1, while the circuit grows less like the model, which does use them. To see
# that, compare the circuit's whole distribution over endings with the model's, prompt by prompt.

# %% [markdown]
# ## What we have
#
# A recipe that needs only prompts, donors and a metric: score every edge, keep the live ones that
# matter most, and run the circuit to see whether the scores told the truth. It found the adder's
# carry, which we could check, and a small part of GPT-2 that carries most of a behaviour to
# sentences that it was not chosen on.
#
# It tells you *where*, and never *how*. What do those MLPs do with the year? That is a question for
# the tools of lessons 12 to 15. `sumtrans.patching` and `sumtrans.edges` take other models as they
# took this one, so the next behaviour is yours to choose.
#
# ## Further reading
#
# - Hanna, Liu and Variengien,
#   [How does GPT-2 compute greater-than?](https://arxiv.org/abs/2305.00586): this task, and what
#   the MLPs do.
# - Hanna, Pezzelle and Belinkov, [Have Faith in Faithfulness](https://arxiv.org/abs/2403.17806):
#   edge attribution with integrated gradients, and why to judge circuits by running them.
