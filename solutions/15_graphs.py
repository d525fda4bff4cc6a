# %% [markdown]
# # 15. Attribution graphs
#
# So far we have explained what a model does on average, over thousands of sums. This lesson asks
# about one. The MLP adder of lesson 13 says that 2764 + 1508 = 4272. **Why a 7, for this sum?**
#
# Its neurons are a poor place to start: dozens are on at once, and each is made of waves that cover
# the whole table of digit pairs. So we will swap the MLP for a dictionary that imitates it with a
# few latents at a time. What is left is nearly linear, and in a linear model "how much did this
# cause that?" has an exact answer. Those answers are the edges of an **attribution graph**, from
# the tokens, through the latents, to the logit. Then we will test what the graph tells us, and find
# where it misleads.
#
# Every model here has one layer, with an MLP. Leave your arguments unchanged, and leave no hooks on
# the model. `TopKDictionary` and `revive_latents` are the library's versions of lesson 14's.

# %% tags=["setup"]
from functools import partial

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

import graders
import sumtrans
from graders import check
from sumtrans import data, dictionaries, graphs, neurons, plots, progress
from sumtrans.dictionaries import TopKDictionary, revive_latents

torch.manual_seed(0)
model = sumtrans.load_model("mlp_adder").requires_grad_(False)
transcoder = dictionaries.load_dictionary("transcoder")
toks = sumtrans.SumDataset(3000).toks
one_sum = data.encode("2764+1508")
labels = data.position_labels()
C1 = labels.index("C1")  # the position that predicts C2
MLP_IN, MLP_OUT = "blocks.0.ln2.hook_normalized", "blocks.0.hook_mlp_out"

# %% [markdown]
# ## A dictionary that does the MLP's job
#
# An autoencoder gives back its input. A **transcoder** is the same dictionary with another target:
# it reads what the MLP reads, at `MLP_IN`, and is trained to write what the MLP writes, at
# `MLP_OUT`. So a latent is a step of computation, with a condition and a consequence.
#
# Your loop from lesson 14 is a good start, but look at the sizes of the inputs and the outputs
# before you trust it.


# %% tags=["answer"]
def train_transcoder(
    model: TransformerBridge, toks: Int[Tensor, "batch seq"], n_latents: int, k: int
) -> TopKDictionary:
    """Open. A dictionary that can stand in for the model's MLP wherever an answer is predicted.

    The check gives you the adder, 2000 sums, 96 latents and k = 8. That adder has its stream's
    coordinates in another order, so the shipped transcoder will not fit it. On fresh sums the check
    puts your dictionary's output in the place of the MLP's. Each of the four answer digits must
    then be right in at least 85% of them. A second or two of training is enough. This is the
    experiment, for C2 and the shipped transcoder:

    >>> logits = graphs.replacement_logits(model, transcoder, toks[:100], C1, errors=False)
    >>> bool((logits.argmax(-1) == toks[:100, C1 + 1]).all())
    True
    """
    ### BEGIN SOLUTION
    _, cache = model.run_with_cache(toks, names_filter=[MLP_IN, MLP_OUT])
    x, y = (cache[name][:, data.answer_positions()].flatten(0, 1) for name in (MLP_IN, MLP_OUT))
    x_mean, y_mean = x.mean(0), y.mean(0)
    x_scale, y_scale = (x - x_mean).norm(dim=1).mean(), (y - y_mean).norm(dim=1).mean()
    x, y, steps = (x - x_mean) / x_scale, (y - y_mean) / y_scale, 700
    made = TopKDictionary(model.cfg.d_model, n_latents, k)
    optimiser = torch.optim.Adam(made.parameters(), fused=True)
    for step in progress(range(steps)):
        optimiser.param_groups[0]["lr"] = 0.02 * (1 - step / steps)
        rows = torch.randint(len(x), (256,))
        optimiser.zero_grad()
        F.mse_loss(made(x[rows]), y[rows]).backward()
        optimiser.step()
        if step % 20 == 0:
            revive_latents(made, x[:2000])
    made.requires_grad_(False)
    made.W_enc /= x_scale
    made.b_enc -= x_mean @ made.W_enc
    made.W_dec *= y_scale
    made.b_dec.mul_(y_scale).add_(y_mean)
    return made
    ### END SOLUTION


# %% [markdown]
# We try yours on fresh sums, beside the shipped one, which has 256 latents and $k = 8$ and was
# trained for longer. The control switches every latent off, which leaves a constant.

# %%
yours = train_transcoder(model, toks[1000:], 96, 8)
fresh, answers = toks[:1000], data.split(toks[:1000])[2]
stand_ins = {
    "yours": (yours, None),
    "shipped": (transcoder, None),
    "shipped, every latent off": (transcoder, torch.zeros(len(fresh), 256)),
}
right = {}
for name, (stand_in, values) in stand_ins.items():
    run = partial(graphs.replacement_logits, model, stand_in, fresh, latents=values, errors=False)
    predicted = torch.stack([run(pos).argmax(-1) for pos in ("=", "C0", "C1", "C2")], dim=1)
    right[name] = (predicted == answers).float().mean(0)
plots.bars(
    right,
    x=labels[-4:],
    x_title="answer digit",
    y_title="accuracy",
    title="The adder with a transcoder for its MLP",
)

# %% [markdown]
# With eight latents at a time, the shipped transcoder keeps more than 99% of each digit right,
# where a constant keeps under 25%. From here on we use it, so that your graph is the one in the
# text. Here are the latents that fire when C2 of our sum is predicted, each as its mean over the
# column's two digits. Our sum has A2 = 6 and B2 = 0.
#
# **Predict.** The neurons were waves. Will the latents be?

# %%
read, written = dictionaries.mlp_activations(model, toks)
latents = transcoder.encode(read[:, 2])
own = transcoder.encode(dictionaries.mlp_activations(model, one_sum)[0][:, 2])
active = own[0].nonzero()[:, 0]
names = [f"latent {latent}" for latent in active.tolist()]
plots.digit_pairs(
    neurons.pair_maps(latents[:, active] / latents[:, active].amax(0), toks, 2),
    facets=names,
    value_title="mean, as a share of its peak",
    title="The latents that fire for 2764 + 1508, over A2 and B2",
)

# %% [markdown]
# Hardly. Most are spots: they fire for a few pairs of digits, and for nothing else. Latent 180 is
# the sharpest, with little but 6 + 0, 0 + 6 and 6 + 6. The spots look like a lookup table whose
# entries overlap. Two latents are smeared over the whole table, so they care about something else.
# Latent 198 is one of those: it fires just when the *previous* answer digit, C1, is 2.
#
# ## The replacement model
#
# The transcoder is not perfect, and we do not want to explain its mistakes. So for each sum we
# measure its **error term**, what the MLP writes less what the transcoder writes, and add that back
# as a constant. The result is the **replacement model**. It gives exactly the model's logits, but
# it has latents that we can reach into.


# %% tags=["answer"]
def replacement_logits(
    model: TransformerBridge,
    transcoder: TopKDictionary,
    toks: Int[Tensor, "batch seq"],
    pos: int,
    latents: Float[Tensor, "batch latent"],
) -> Float[Tensor, "batch vocab"]:
    """The replacement model's logits at `pos`, when its latents there are forced to these values.

    The error term stays what it is in the untouched run. Nothing after the MLP is frozen.

    Forcing the latents to the values that they have anyway changes nothing:

    >>> own = transcoder.encode(model.run_with_cache(one_sum)[1][MLP_IN][:, C1])
    >>> logits = replacement_logits(model, transcoder, one_sum, C1, own)
    >>> torch.allclose(logits, model(one_sum)[:, C1], atol=1e-3)
    True
    """
    ### BEGIN SOLUTION
    _, cache = model.run_with_cache(toks, names_filter=MLP_IN)

    def replace(written: Tensor, hook: object) -> Tensor:
        error = written[:, pos] - transcoder(cache[MLP_IN][:, pos])
        written[:, pos] = transcoder.decode(latents) + error
        return written

    return model.run_with_hooks(toks, fwd_hooks=[(MLP_OUT, replace)])[:, pos]
    ### END SOLUTION


# %% [markdown]
# We switch off one latent at a time, and watch the 7. Adding one number to all ten digits' logits
# changes no choice among them, so throughout we measure a logit from the mean of the ten.

# %%
one_off = own.repeat(len(active), 1).scatter(1, active[:, None], 0)
logits = replacement_logits(model, transcoder, one_sum.repeat(len(active), 1), C1, one_off)[:, :10]
whole = model(one_sum)[0, C1, :10]
falls = (whole[7] - whole.mean()) - (logits[:, 7] - logits.mean(1))
plots.bars(
    falls,
    x=active.tolist(),
    x_title="latent switched off",
    y_title="fall in the logit of 7",
    title="What each latent is worth",
)

# %% [markdown]
# ## Edges into the logit
#
# These falls are real, but they need not add up: the last LayerNorm divides by a scale that depends
# on all the latents together. An attribution graph **freezes** that scale at its value in the
# untouched run, which the cache holds as `ln_final.hook_scale`. Then the logit is a sum, with one
# term for each latent, and that term is the **edge**.
#
# Our weights are processed, so LayerNorm has no gain or bias of its own, and its centring changes
# nothing here. All that it does is divide by its scale.


# %% tags=["answer"]
def logit_edges(
    model: TransformerBridge, transcoder: TopKDictionary, toks: Int[Tensor, "batch seq"], pos: int
) -> Float[Tensor, "batch latent 10"]:
    """How far each digit's logit at `pos` would fall if each latent there were switched off.

    The last LayerNorm's scale is frozen, and each logit is measured from the mean of the ten
    digits' logits. Run the model just once.

    >>> edges = logit_edges(model, transcoder, one_sum, C1)
    >>> edges.shape, int(edges[0].any(-1).sum())
    (torch.Size([1, 256, 10]), 8)
    """
    ### BEGIN SOLUTION
    _, cache = model.run_with_cache(toks)
    values = transcoder.encode(cache[MLP_IN][:, pos]) / cache["ln_final.hook_scale"][:, pos]
    effects = transcoder.W_dec @ model.W_U[:, :10]
    return values[..., None] * (effects - effects.mean(1, keepdim=True))
    ### END SOLUTION


# %% [markdown]
# **Predict.** Will some latent vote for 7 alone?

# %%
votes = logit_edges(model, transcoder, one_sum, C1)[0, active]
plots.heatmap(
    torch.cat([votes, votes.sum(0, keepdim=True)]),
    y=[*names, "all eight"],
    x_title="digit",
    y_title="",
    value_title="edge",
    title="Each latent's votes for C2",
    decimals=1,
)

# %% [markdown]
# None does. Latent 180 gives most to 7, but it likes 6 as well, and each of the others spreads its
# votes. Only together do they single out the 7. The edges are not quite the falls that we measured,
# because switching a latent off also changes the scale, but both measures agree on the three
# latents that do most for the 7.
#
# ## Edges into the latents
#
# What switched these latents on? A latent's score is linear in what the MLP reads, and that comes
# from the tokens, through attention. Attention is not linear. But freeze its **patterns**, and each
# head just copies a fixed share of each position's value. Freeze the scales of the two LayerNorms
# on the way as well, `blocks.0.ln1.hook_scale` and `blocks.0.ln2.hook_scale`, and the score is a
# sum again: one term for each position, and some biases.


# %% tags=["answer"]
def token_edges(
    model: TransformerBridge, transcoder: TopKDictionary, toks: Int[Tensor, "batch seq"], pos: int
) -> Float[Tensor, "batch seq latent"]:
    """How far each latent's score at `pos` would fall if one position's embedding were zeroed.

    The embedding is all of "blocks.0.hook_resid_pre" there: token and position. The attention
    patterns and LayerNorm's scales are frozen. Scores are taken before the top k, so latents that
    do not fire have edges too. Think of every route by which an embedding reaches the MLP.

    >>> edges = token_edges(model, transcoder, one_sum, C1)
    >>> edges.shape, bool(edges[:, C1 + 1 :].any())
    (torch.Size([1, 14, 256]), False)
    """
    ### BEGIN SOLUTION
    _, cache = model.run_with_cache(toks)
    embeddings = cache["blocks.0.hook_resid_pre"]
    moved = torch.einsum(
        "bhs,bsm,hmn->bsn",
        cache["blocks.0.attn.hook_pattern"][:, :, pos],
        embeddings / cache["blocks.0.ln1.hook_scale"],
        model.W_V[0] @ model.W_O[0],
    )
    moved[:, pos] += embeddings[:, pos]
    return moved @ transcoder.W_enc / cache["blocks.0.ln2.hook_scale"][:, pos, None]
    ### END SOLUTION


# %% [markdown]
# **Predict.** C2 depends on A2 and B2, and on the carry from A3 and B3. Will those four tokens
# light up, and no others?

# %%
sources = token_edges(model, transcoder, one_sum, C1)[0, : C1 + 1, active]
plots.heatmap(
    sources.T,
    x=[f"{label}<br>{token}" for label, token in zip(labels, "2764+1508=42", strict=False)],
    y=names,
    x_title="token",
    y_title="",
    value_title="edge",
    title="What each token adds to each latent's score",
    decimals=2,
)

# %% [markdown]
# Not quite. A2, B2 and B3 are there, but A3 is all but missing, and C1 has strong edges although C2
# should not depend on it. Remember both: we will put them to the test.
#
# ## Pruning
#
# `graphs.attribution_graph` joins your two kinds of edge into one matrix, `edges[source, target]`.
# It adds the edges that skip the MLP, a node for the error term, and one for all the biases, so
# that the edges into each node add up to its value. Even this tiny graph has over a hundred edges,
# and a language model's has many thousands. We need to know which nodes matter.
#
# A node may matter through others, so give the logit an **influence** of 1, and let it flow
# backwards. Each node shares its influence among its inputs, in proportion to the *sizes* of their
# edges. An edge that pushes down counts as much as one that pushes up.


# %% tags=["answer"]
def node_influence(edges: Float[Tensor, "source target"]) -> Float[Tensor, " node"]:
    """Each node's influence on the last one, by all paths, of any length.

    Every edge runs from an earlier node to a later one. Some nodes have no inputs.

    Here node 0 has a quarter directly, and the other three quarters through node 1:

    >>> node_influence(torch.tensor([[0.0, 5.0, 1.0], [0.0, 0.0, -3.0], [0.0, 0.0, 0.0]]))
    tensor([1.0000, 0.7500, 1.0000])
    """
    ### BEGIN SOLUTION
    influence = torch.zeros(len(edges))
    influence[-1] = 1
    for node in reversed(range(len(edges))):
        inputs = edges[:, node].abs()
        if inputs.any():
            influence += influence[node] * inputs / inputs.sum()
    return influence
    ### END SOLUTION


# %%
graph = graphs.attribution_graph(model, transcoder, "2764+1508", digit=2)
influence = node_influence(graph.edges)
plots.bars(
    influence[:-1],
    x=graph.labels[:-1],
    y_title="influence",
    title=f"Influence on {graph.labels[-1]}",
).update_xaxes(tickangle=-90)

# %% [markdown]
# The error node says how much the graph leaves unexplained. Here its influence is under 5%. In a
# language model it can be far larger, so look at it first. Now keep only what matters most.


# %% tags=["answer"]
def prune_nodes(edges: Float[Tensor, "source target"], share: float) -> Bool[Tensor, " node"]:
    """Which nodes to keep: the last, and as few others as hold `share` of the others' influence.

    That is, at least `share` of the total influence of all nodes but the last. Of the sets of that
    size, take the one that holds most. Influence is measured once, in the whole graph.

    >>> edges = torch.zeros(4, 4)
    >>> edges[:3, 3] = torch.tensor([3.0, 1.0, -6.0])
    >>> prune_nodes(edges, 0.7)
    tensor([ True, False,  True,  True])
    """
    ### BEGIN SOLUTION
    influence, order = node_influence(edges)[:-1].sort(descending=True)
    keep = torch.ones(len(edges), dtype=torch.bool)
    keep[order] = influence.cumsum(0) - influence < share * influence.sum()
    return keep
    ### END SOLUTION


# %% [markdown]
# Here is the graph, pruned to four fifths of its influence. Choose a node to see its inputs, its
# outputs, and its map over the digit pairs. The second sum differs only in B3, and has no carry
# into C2.
#
# Does latent 180 fire for 6 + 0 whatever the carry? Look at its map over A3 and B3, and then at
# what takes its place in the second sum. Notice too that this pruning has dropped B2, without which
# there is no sum. Raise the share to bring it back.

# %%
kept = prune_nodes(graph.edges, 0.8)
print("You keep:", ", ".join(name for name, keep in zip(graph.labels, kept, strict=True) if keep))
graphs.graph_page(model, transcoder, "2764+1508", "2764+1504", digit=2)

# %% [markdown]
# ## Test it
#
# A graph is a hypothesis. It says that a few of the latents hold the answer up, and that the others
# could go. If so, we can read off where to strike, for any sum, without trying.


# %% tags=["answer"]
def decisive_latents(
    model: TransformerBridge, transcoder: TopKDictionary, toks: Int[Tensor, "batch seq"], pos: int
) -> Int[Tensor, "batch 2"]:
    """Open. For each sum, two latents without which the model gets the next token wrong.

    `pos` may be any position that predicts an answer digit, and `toks` holds the right answers. The
    experiment switches your two off at `pos`, in the replacement model, with nothing frozen. The
    prediction must then be wrong in at least 70% of a few hundred sums. Eight latents fire in each,
    and `transcoder` has its latents in another order than ours.

    >>> decisive_latents(model, transcoder, toks[:5], C1).shape
    torch.Size([5, 2])
    """
    ### BEGIN SOLUTION
    edges = logit_edges(model, transcoder, toks, pos)
    return edges[torch.arange(len(toks)), :, toks[:, pos + 1]].topk(2).indices
    ### END SOLUTION


# %% [markdown]
# Removing any two of eight latents does some harm, so the prediction needs controls.
#
# **Predict.** Would the two *most active* latents do as well as yours?

# %%
values = latents[:1000]
support = logit_edges(model, transcoder, fresh, C1)[torch.arange(len(fresh)), :, answers[:, 2]]
choices = {
    "yours": decisive_latents(model, transcoder, fresh, C1),
    "most active": values.topk(2).indices,
    "active, at random": (torch.rand(values.shape) * (values > 0)).topk(2).indices,
    "weakest edges": support.masked_fill(values == 0, torch.inf).topk(2, largest=False).indices,
}
broken = {}
for name, chosen in choices.items():
    logits = replacement_logits(model, transcoder, fresh, C1, values.scatter(1, chosen, 0))
    broken[name] = (logits.argmax(-1) != answers[:, 2]).float().mean()
plots.bars(
    list(broken.values()),
    x=list(broken),
    x_title="the two latents switched off",
    y_title="share of sums with C2 wrong",
    title="Testing the edges into the logit",
)

# %% [markdown]
# <details><summary>Once you have passed: the latents that we chose</summary>
#
# The two strongest edges break C2 in more than 75% of the sums. The two most active latents do so
# in about 46%, two at random in under 30%, and the two weakest edges in under 2%. So the edges do
# predict what an intervention will do, and better than the latents' values do.
#
# </details>
#
# That was the easy half, since only a LayerNorm stands between these latents and the logits. The
# edges from the tokens pass through frozen attention. Our graph made two odd claims: that A3 hardly
# matters, and that C1 does. So for many sums we take each token's influence, then change that one
# token to another digit, and see whether the predicted C2 changes. Of A3 and B3, we call the one
# with more influence in that sum's graph the *louder*.
#
# **Predict.** Will the two bars of each token agree?

# %%
some, rows = fresh[:200], torch.arange(200)
shares = torch.stack(
    [
        node_influence(graphs.attribution_graph(model, transcoder, text, 2).edges)[: C1 + 1]
        for text in progress(data.decode(some))
    ]
)
A3, B3 = labels.index("A3"), labels.index("B3")
louder = torch.where(shares[:, A3] > shares[:, B3], A3, B3)
suspects = {name: labels.index(name) for name in ("A1", "A2", "B2", "C1")}
suspects |= {"louder of A3, B3": louder, "quieter of A3, B3": A3 + B3 - louder}
said, done = {}, {}
for name, where in suspects.items():
    changed = some.repeat(9, 1, 1)
    changed[:, rows, where] = (some[rows, where] + torch.arange(1, 10)[:, None]) % 10
    predicted = model(changed.flatten(0, 1))[:, C1].argmax(-1).view(9, -1)
    said[name] = shares[rows, where].mean()
    done[name] = (predicted != answers[:200, 2]).float().mean()
plots.bars(
    {"mean influence": list(said.values()), "share of changes that move C2": list(done.values())},
    x=list(suspects),
    y_title="share",
    title="What the graph says of a token, and what changing it does",
)

# %% [markdown]
# The graph is right that A2 and B2 matter, and that A1 does not. But C1 has more influence than any
# other token, about 0.26, and changing it moves C2 in fewer than 1% of the trials. The quieter of
# A3 and B3 has an influence of about 0.02, which pruning throws away, yet changing it moves C2 in
# about 20%. In our own sum, the graph drops A3 = 4. Make it a 1, and the 7 becomes a 6.
#
# **Question 1.** Explain both errors. How can the quieter digit decide the carry, if almost no edge
# leaves it? (Think of the hierarchy of lesson 3.) And how can C1 have such strong edges, if it does
# not matter which digit it is?

# %% [markdown] tags=["written"] points=2
# The head that finds the carry compares A3 with B3, and attends mostly to one of them. Little of
# the other's value is copied, so with the pattern frozen it has hardly any edge. But it lost that
# comparison because of what it is. Change it, and it may win, and the head then copies another
# digit. It acts through the keys, and the graph takes the pattern as given.
#
# An edge measures what is lost if a node is set to zero, and not what changes if the token is
# another digit. C1 is the position at which the graph is read, so its embedding reaches the MLP
# directly. It holds a position embedding, and much that all digits share, and these work like a
# bias. Latent 198 does read the digit, but with any other digit another latent takes its place.

# %% [markdown]
# ## Whose mechanism is it?
#
# One doubt is left. The graph tells of a lookup table, and lesson 13 told of waves. Both fit the
# sums. To part them, we give the MLP and the transcoder inputs that no sum makes: points on the way
# from one sum's input to another's, scaled as LayerNorm would scale them.
#
# **Predict.** If the transcoder computes as the MLP does, the curve will stay flat. Will it?

# %%
ways = torch.linspace(0, 1, 11)
agreement = []
for way in ways:
    between = F.layer_norm(torch.lerp(read[:1000, 2], read[1000:2000, 2], way), [64])
    truth = (between @ model.W_in[0] + model.b_in[0]).relu() @ model.W_out[0] + model.b_out[0]
    agreement.append(dictionaries.variance_explained(truth, transcoder(between)))
plots.lines(
    agreement,
    x=ways,
    x_title="share of the way from one sum's input to another's",
    y_title="variance of the MLP's output explained",
    title="The transcoder between the sums",
)

# %% [markdown]
# On real sums the transcoder explains more than 99% of the variance, and half way between two of
# them only about 53%. One that is trained for less long dips less, but it dips. It has learnt what
# the MLP writes for the inputs that occur, by a mechanism of its own.
#
# **Question 2.** A colleague writes: "The graph shows that the MLP adds by looking up pairs of
# digits, and switching off the latents proves it." What does the intervention show, and what does
# it not? Use evidence from this lesson or lesson 13.

# %% [markdown] tags=["written"] points=2
# Switching off a latent subtracts its direction from what the MLP wrote. The answer changes as the
# edges predict, so the rest of the model does read those directions as the graph says. But the MLP
# itself runs untouched in that experiment, so it says nothing of how the MLP made its output.
#
# The transcoder was trained only to match outputs, with few latents on at once, and a lookup table
# is the natural sparse way to do that for any function of two digits. The neurons themselves are
# dense waves, and between the sums the two part ways. So the lookup is the transcoder's mechanism.
# It describes *what* the MLP writes for each pair, and not *how*.

# %% [markdown]
# ## What we have
#
# | Part of the graph | How far to trust it |
# |---|---|
# | edges into the logit | they predicted our intervention |
# | the error node | it says how much the latents miss |
# | edges from the tokens | exact for frozen attention, but blind to what steers that attention |
# | the latents | a good account of what the MLP writes, which need not be how it works |
#
# Why a 7? Because 6 + 0 with a carry switches on a handful of latents, whose votes add up at 7.
# That is a true and useful answer. We could see what it leaves out only because we tested it.
#
# ## Further reading
#
# - Ameisen and others,
#   [Circuit tracing](https://transformer-circuits.pub/2025/attribution-graphs/methods.html):
#   attribution graphs for language models, with addition as a case study. It names frozen attention
#   and the error terms among the method's limits.
# - [circuit-tracer](https://github.com/safety-research/circuit-tracer): a library that draws such
#   graphs for open models.
