# %% [markdown]
# # 14. Dictionaries
#
# In lesson 12 we found the carry's direction, but only because we knew what to look for, and had a
# label for every sum. In a language model nobody has the list of variables. A **sparse
# autoencoder** promises to find them with no labels: it learns a *dictionary* of directions, and
# writes each activation as a sum of a few of them. Each entry is called a **latent**. The hope is
# that the latents are the model's own **features**.
#
# That hope is hard to test on a language model. Here we know an answer. **Does a sparse autoencoder
# find the model's features?** You will build one, try it on features that we planted ourselves, and
# then ask it for the adder's carry.
#
# Several exercises are **open**: they state a goal, and the check runs an experiment. Those that
# train should take a few seconds at most. Wrap a loop's range in `progress(...)` to watch it.

# %% tags=["setup"]
from functools import partial

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn
from transformer_lens.model_bridge import TransformerBridge

import graders
import sumtrans
from graders import check
from sumtrans import data, dictionaries, directions, plots, progress, superposition

torch.manual_seed(0)
model = sumtrans.load_model().requires_grad_(False)
toks = sumtrans.SumDataset(4000).toks
PLACE = directions.Place("blocks.0.hook_resid_post", "C1")  # where lesson 12 found C2's carry

# %% [markdown]
# ## More features than dimensions
#
# Why not just read the activation's coordinates, one at a time? Because a model may keep more
# features than it has dimensions. Here is the smallest model that does. It gives feature $i$ a
# direction, row $i$ of $W$. It stores a row of features $f$ as the sum $f W$, and reads them back:
#
# $$\hat f = \operatorname{ReLU}(f \, W \, W^\top + b) .$$
#
# With fewer dimensions than features, the directions cannot all be at right angles, so each feature
# leaks into the reading of others. A linear model can do no better than to keep as many features as
# it has dimensions. This one has a ReLU.


# %% tags=["answer"]
def train_toy(
    features: Float[Tensor, "n feature"], d_model: int
) -> tuple[Float[Tensor, "feature d_model"], Float[Tensor, " feature"]]:
    """Open. A (weight, bias) with which the toy model stores these features and reads them back.

    In the check, 20 features must share 5 dimensions, and each is 0 in most rows. On fresh rows,
    `superposition.toy_loss(weight, bias, features)` must be at most 0.4. That is the squared error
    as a share of the features' variance. Keeping 5 features and dropping 15 would score 0.75.

    >>> weight, bias = train_toy(superposition.sparse_features(1000, 5, density=0.05), 2)
    >>> weight.shape, bias.shape
    (torch.Size([5, 2]), torch.Size([5]))
    """
    ### BEGIN SOLUTION
    weight = nn.Parameter(0.1 * torch.randn(features.shape[1], d_model))
    bias = nn.Parameter(features.mean(0))
    optimiser = torch.optim.Adam([weight, bias], lr=0.02)
    for _ in progress(range(500)):
        batch = features[torch.randint(len(features), (256,))]
        optimiser.zero_grad()
        F.mse_loss(F.relu(batch @ weight @ weight.T + bias), batch).backward()
        optimiser.step()
    return weight.detach(), bias.detach()
    ### END SOLUTION


# %% [markdown]
# We give five features two dimensions, and vary their **density**: the share of rows in which each
# is on. Training can stick in a poor arrangement, so we keep the best of three tries.
#
# **Predict.** At which density will the model keep all five?

# %%
toys, toy_losses = {}, {}
for density in (1.0, 0.3, 0.05):
    features = superposition.sparse_features(4000, 5, density)
    loss_of = partial(superposition.toy_loss, features=features)
    toys[density] = min((train_toy(features, 2) for _ in range(3)), key=lambda toy: loss_of(*toy))
    toy_losses[density] = loss_of(*toys[density])
plots.feature_directions(
    {f"density {d:g}, loss {toy_losses[d]:.2f}": weight for d, (weight, _) in toys.items()},
    title="Five features in two dimensions",
)

# %% [markdown]
# When every feature is always on, the loss is about 0.6. That is the linear limit: two dimensions
# keep two fifths of the variance, and it does not matter which two. At density 0.3 the model keeps
# four features, in opposite pairs, since the ReLU hides each from its partner. At density 0.05 it
# keeps all five, as a pentagon, and the loss falls below 0.2. Neighbours now leak into each other,
# but they are seldom on together, and a negative bias cuts off the small leaks.
#
# This is **superposition**. No coordinate stands for one feature, and no rotation could make it so.
# But each row is a sum of only a *few* directions, and that gives us a way to find them.
#
# ## A top-k dictionary
#
# Give the dictionary more latents than there are dimensions, and let only $k$ of them speak at
# once. Each latent has a **score**, which says how much of it the input holds, and a **direction**,
# which it writes back:
#
# $$s = x \, W_\text{enc} + b_\text{enc} , \qquad \hat x = z \, W_\text{dec} + b_\text{dec} .$$
#
# The latents' values $z$ are the scores of the winners, and 0 for all others. A latent **fires**
# when its value is above 0. Older autoencoders get their sparsity from a penalty on $z$, which also
# shrinks the values that it keeps. Top-k needs no penalty, so the loss is just the squared error.


# %% tags=["answer"]
class TopKDictionary(nn.Module):
    """Writes a vector as b_dec plus at most `k` of the rows of W_dec.

    A feature is there or it is not, so no latent's value is ever negative. Inputs may have any
    leading axes, or none, and each vector has a contest of its own. Gradients must reach the
    weights of the latents that fire. The check loads its own weights into the four parameters.

    >>> dictionary = TopKDictionary(d_model=3, n_latents=3, k=2).requires_grad_(False)
    >>> _ = dictionary.W_enc.copy_(torch.eye(3))
    >>> dictionary.encode(torch.tensor([[1.0, 3.0, 2.0], [-9.0, 1.0, -2.0]])).tolist()
    [[0.0, 3.0, 2.0], [0.0, 1.0, 0.0]]
    """

    def __init__(self, d_model: int, n_latents: int, k: int) -> None:
        super().__init__()
        self.d_model, self.n_latents, self.k = d_model, n_latents, k
        start = F.normalize(torch.randn(n_latents, d_model), dim=1)
        self.W_enc = nn.Parameter(start.T.contiguous() / k)  # each latent reads what it writes
        self.b_enc = nn.Parameter(torch.zeros(n_latents))
        self.W_dec = nn.Parameter(start)
        self.b_dec = nn.Parameter(torch.zeros(d_model))

    def encode(self, x: Float[Tensor, "*batch d_model"]) -> Float[Tensor, "*batch latent"]:
        """The latents' values, z."""
        ### BEGIN SOLUTION
        scores = x @ self.W_enc + self.b_enc
        values, winners = scores.topk(self.k)
        return torch.zeros_like(scores).scatter(-1, winners, values.relu())
        ### END SOLUTION

    def decode(self, latents: Float[Tensor, "*batch latent"]) -> Float[Tensor, "*batch d_model"]:
        """The vector that these values stand for, however many of them are above 0."""
        ### BEGIN SOLUTION
        return latents @ self.W_dec + self.b_dec
        ### END SOLUTION

    def forward(self, x: Float[Tensor, "*batch d_model"]) -> Float[Tensor, "*batch d_model"]:
        return self.decode(self.encode(x))


# %% [markdown]
# ## Dead latents
#
# A latent that never wins gets no gradient, so nothing teaches it to win. It is **dead**. Let us
# train your dictionary in the plainest way, on the adder's stream after layer 0 at C1, and count
# the latents that still fire. We subtract the mean row first.
#
# **Predict.** Of 64 latents, with $k = 4$, how many will survive?

# %%
x = directions.read(model, toks, PLACE)
centred = x - x.mean(0)
plain = TopKDictionary(48, 64, k=4)
optimiser = torch.optim.Adam(plain.parameters(), lr=0.01)
alive = []
for step in progress(range(601)):
    if step % 20 == 0:
        alive.append(int((dictionaries.firing_rates(plain, centred) > 0).sum()))
    batch = centred[torch.randint(len(centred), (256,))]
    optimiser.zero_grad()
    F.mse_loss(plain(batch), batch).backward()
    optimiser.step()
plots.lines(
    alive, x=20 * torch.arange(len(alive)), y_title="latents that fire", title="Latents die early"
)

# %% [markdown]
# More than a fifth of the dictionary dies, most of it in the first hundred steps. Before we judge
# dictionaries, we owe them a remedy.


# %% tags=["answer"]
def revive_latents(dictionary: TopKDictionary, x: Float[Tensor, "n d_model"]) -> None:
    """Open. Change `dictionary` in place, so that its dead latents fire, and can learn again.

    A latent is dead if it fires on no row of `x`. Afterwards:

    1. At least 60% of the dead latents must fire on some row of `x`.
    2. The weights of the other latents, and b_dec, must be exactly as they were.
    3. The share of the variance of `x` that the dictionary explains may fall by at most 0.1.

    You will call this in a training loop, so it should be quick, and do nothing if none is dead.

    >>> dictionary, rows = TopKDictionary(3, 8, k=2), torch.randn(500, 3)
    >>> dictionary.b_enc.data[0] = -100
    >>> revive_latents(dictionary, rows)
    >>> bool(dictionary.encode(rows)[:, 0].any())
    True
    """
    ### BEGIN SOLUTION
    with torch.no_grad():
        latents = dictionary.encode(x)
        dead = latents.amax(0) == 0
        if dead.any():
            to_beat = latents.topk(dictionary.k).values[:, -1:]
            shortfall = to_beat - (x @ dictionary.W_enc + dictionary.b_enc)[:, dead]
            dictionary.b_enc[dead] += shortfall.quantile(0.01, dim=0)
    ### END SOLUTION


# %% [markdown]
# ## A test with a known answer
#
# `superposition.planted_features` makes activations from random directions, a few at a time, and
# tells us the directions. To mark a dictionary against them we need a rule that cannot be gamed. A
# common one gives each feature its best cosine with any latent. But then a single latent that lies
# between two features is credited with both, and such merging is just what we want to catch.


# %% tags=["answer"]
def feature_recovery(
    planted: Float[Tensor, "feature d_model"], learnt: Float[Tensor, "latent d_model"]
) -> Float[Tensor, " feature"]:
    """Each planted direction's cosine with its partner among the learnt ones.

    Nobody has two partners, and the closest couples have first choice: a pair is made whenever its
    cosine is the highest among those still free. A feature left without a partner scores 0.
    Directions come in any lengths. A latent cannot be negative, so the opposite direction is the
    worst match, with a cosine of -1.

    Here the first latent is the best for both features, and the second feature gets it:

    >>> planted = torch.tensor([[1.0, 0.0], [0.0, 1.0]])
    >>> feature_recovery(planted, torch.tensor([[3.0, 4.0], [-4.0, 3.0]]))
    tensor([-0.8000,  0.8000])
    """
    ### BEGIN SOLUTION
    cosines = F.normalize(planted, dim=1) @ F.normalize(learnt, dim=1).T
    scores = torch.zeros(len(planted))
    for _ in range(min(len(planted), len(learnt))):
        feature, latent = divmod(int(cosines.argmax()), len(learnt))
        scores[feature] = cosines[feature, latent]
        cosines[feature] = cosines[:, latent] = -torch.inf
    return scores
    ### END SOLUTION


# %% [markdown]
# Now write the training loop. Real activations lie far from the origin, and so do the planted ones.
# Think about what that does to a contest in which the highest scores win. And a revived latent
# often dies again, so keep reviving until training ends.


# %% tags=["answer"]
def train_autoencoder(x: Float[Tensor, "n d_model"], n_latents: int, k: int) -> TopKDictionary:
    """Open. A dictionary trained to reconstruct the rows of `x`, as they are given here.

    The check has two parts, each with a few thousand rows.

    - planted: 24 features in 16 dimensions, with 40 latents and k = 3. At least 20 features must
      have a `feature_recovery` above 0.9, and at least 85% of the variance must be explained.
    - adder: the adder's stream, with 64 latents and k = 4. At least 95% of the variance must be
      explained, and at most 16 latents may be dead.

    A latent is dead if it fires on no row of `x`. Variance is measured on fresh rows, by
    `dictionaries.variance_explained(x, dictionary(x))`.

    >>> train_autoencoder(torch.randn(300, 5), 12, 2).W_dec.shape
    torch.Size([12, 5])
    """
    ### BEGIN SOLUTION
    mean = x.mean(0)
    centred, steps = x - mean, 600
    dictionary = TopKDictionary(x.shape[1], n_latents, k)
    optimiser = torch.optim.Adam(dictionary.parameters(), fused=True)
    for step in progress(range(steps)):
        optimiser.param_groups[0]["lr"] = 0.015 * (1 - step / steps)
        batch = centred[torch.randint(len(x), (256,))]
        optimiser.zero_grad()
        F.mse_loss(dictionary(batch), batch).backward()
        optimiser.step()
        if step % 20 == 0:
            revive_latents(dictionary, centred)
    dictionary.requires_grad_(False)
    dictionary.b_enc -= mean @ dictionary.W_enc
    dictionary.b_dec += mean
    return dictionary
    ### END SOLUTION


# %% [markdown]
# We plant 24 features in 16 dimensions, and look for them in four ways. Random directions are the
# control. Principal components and random directions have no sign, so we offer each one together
# with its opposite.
#
# **Predict.** With $k = 12$ the dictionary can reconstruct far better than with $k = 3$. Will it
# find the features better?

# %%
mixed, planted = superposition.planted_features(4000, 24, 16, density=0.06)
toy_dictionaries = {k: train_autoencoder(mixed, 40, k) for k in (3, 12)}
found = {}
for k, dictionary in toy_dictionaries.items():
    explained = dictionaries.variance_explained(mixed, dictionary(mixed))
    found[f"k = {k}, explains {explained:.1%}"] = dictionary.W_dec.detach()
components, guesses = torch.linalg.svd(mixed - mixed.mean(0), False).Vh, torch.randn(20, 16)
found["principal components"] = torch.cat([components, -components])
found["random directions"] = torch.cat([guesses, -guesses])
recovery = {name: feature_recovery(planted, learnt) for name, learnt in found.items()}
plots.lines(
    {name: cosines.sort(descending=True).values for name, cosines in recovery.items()},
    x_title="planted feature, the best found first",
    y_title="cosine with its partner",
    title="Looking for planted features",
)

# %% [markdown]
# With $k = 3$ the dictionary finds nearly every feature, with no labels. Principal components find
# none, and do no better than chance. So the method works where its assumption holds.
#
# But look at $k = 12$. It explains more than 98% of the variance, where $k = 3$ explains under 97%,
# and it finds fewer than half of the features. Twelve free directions can build almost any vector
# of 16 numbers, so nothing forces them to be the right ones. Keep this in mind: on a real model,
# variance explained is the figure that we can see, and recovery is the one that we cannot.
#
# **Question 1.** Your colleague picks $k$ by training several dictionaries and keeping the one that
# explains most variance on held-out rows. They say that held-out rows rule out overfitting. What
# will they pick, why do held-out rows not help, and what could they measure instead?

# %% [markdown] tags=["written"] points=2
# They will pick the largest $k$ that they try. More active latents can only make reconstruction
# easier, and once $k$ nears the number of dimensions, any spanning set of directions will do.
#
# This is not overfitting. Such a dictionary reconstructs new rows just as well, so held-out rows
# agree with the training rows. The fault is in the measure: it was the sparsity that singled out
# the true directions, and variance explained rewards giving it up.
#
# They need a test of the directions themselves: recovery on planted features like their data, or an
# intervention on a variable that the model is known to use.

# %% [markdown]
# ## The adder's carry
#
# The library ships a dictionary for our place in the adder, with 64 latents and $k = 8$, trained
# for longer. We **splice** it in: the model runs on with the reconstruction in place of its stream.
# Then we draw the latents that push hardest along lesson 12's direction for the carry, over the two
# digits that make that carry.

# %%
shipped = dictionaries.load_dictionary("autoencoder")
spliced = dictionaries.spliced_logits(model, shipped, toks, PLACE)[:, 2].argmax(-1)
shipped_explains = dictionaries.variance_explained(x, shipped(x))
spliced_right = (spliced == data.split(toks)[2][:, 2]).float().mean()
print(f"Variance explained: {shipped_explains:.2%}. C2 right when spliced: {spliced_right:.2%}.")

carried = data.carries(toks)[:, 2]
values = shipped.encode(x)
carry = F.normalize(directions.mean_difference(x, carried), dim=0)
shown = (directions.mean_difference(values, carried) * (shipped.W_dec @ carry)).topk(6).indices
plots.digit_pairs(
    sumtrans.neurons.pair_maps(values[:, shown], toks, 3),
    facets=[f"latent {latent}" for latent in shown.tolist()],
    value_title="mean value",
    title="Latents that follow the carry into C2, over A3 and B3",
)

# %% [markdown]
# By the usual measures this dictionary is excellent. It explains more than 99.8% of the variance,
# and the model still gets C2 right in more than 99% of the sums. And it seems to have found the
# carry six times over: each latent fills the triangle that carries, or the one that does not. But
# why six? These maps are means. None of the six fires in even 75% of the sums of its own triangle.
#
# A picture cannot say what the model uses. Lesson 12's test can: give a sum a donor's value of some
# latents, and see whether C2 takes the donor's carry and nothing else. But a dictionary is not a
# basis. It leaves an **error**, the part of $x$ that it does not reconstruct, and an intervention
# on latents must not be an intervention on that too.


# %% tags=["answer"]
def swap_latents(
    dictionary: TopKDictionary,
    x: Float[Tensor, "n d_model"],
    donor_x: Float[Tensor, "n d_model"],
    latents: list[int],
) -> Float[Tensor, "n d_model"]:
    """What each row of `x` would be if these latents had the values that they have in its donor.

    Nothing else changes: not the other latents, even if more than k now fire, and not the error.
    `latents` has no repeats.

    >>> dictionary, (own, donor) = TopKDictionary(4, 9, k=2), torch.randn(2, 5, 4)
    >>> torch.allclose(swap_latents(dictionary, own, donor, []), own, atol=1e-5)
    True
    """
    ### BEGIN SOLUTION
    change = dictionary.encode(donor_x) - dictionary.encode(x)
    return x + change[:, latents] @ dictionary.W_dec[latents]
    ### END SOLUTION


# %% [markdown]
# We set the latents against two other ways to cut up the stream without labels: its principal
# components, and its 48 coordinates, which are the nearest thing to neurons in a model with no MLP.
# In each we rank the units by how far their mean moves with the carry, and swap the first few.
# Random directions, ranked in the same way, are the control.
#
# **Predict.** Lesson 12 needed one direction. How many latents will it take?

# %%
fresh, donors = sumtrans.SumDataset(1200, seed=1).toks.chunk(2)
score = partial(directions.interchange_accuracy, model, fresh, donors, 2, PLACE)


def by_shift(units: Tensor) -> list[int]:
    return directions.mean_difference(units, carried).abs().argsort(descending=True).tolist()


counts = [1, 2, 4, 8, 16]
bases = {
    "principal components": torch.linalg.svd(centred, False).Vh.T,
    "coordinates": torch.eye(48),
    "random directions": torch.linalg.qr(torch.randn(48, 48)).Q,
}
ranked = by_shift(values)
swaps = {"latents": [score(partial(swap_latents, shipped, latents=ranked[:n])) for n in counts]}
for name, basis in bases.items():
    swaps[name] = [score(basis[:, by_shift(x @ basis)[:n]]) for n in counts]
learnt = score(directions.learn_direction(model, toks, 2, PLACE))
plots.bars(
    swaps,
    x=counts,
    x_title="units swapped",
    y_title="interchange accuracy",
    title="Moving the carry into C2",
    marks={"one learnt direction": learnt},
)

# %% [markdown]
# One learnt direction moves the carry in more than 95% of the pairs. The top-ranked latent does so
# in fewer than 15%, which is worse than the top coordinate, at about 47%, or the top principal
# component, at about 53%. It takes eight latents to pass 65%, and sixteen to pass 75%. In the end
# they do beat the other units, which drag more and more of the donor's digits along. But no single
# latent, out of all 64, reaches 30%.
#
# ## Be fair to it
#
# It would be easy to stop here, and say that dictionaries fail. But we have tried one size, and we
# chose it for its reconstruction. The planted features warned us against that. So tune it.


# %% tags=["answer"]
def find_carry_latent(
    model: TransformerBridge, toks: Int[Tensor, "batch seq"], k: int
) -> tuple[TopKDictionary, int]:
    """Open. A dictionary for the stream at PLACE, and one latent of it that is the carry into C2.

    Train it on the stream for `toks`, without labels. You choose the number of latents, k or more,
    and may use labels to choose among dictionaries and latents. On fresh sums:

    1. The dictionary must explain at least 75% of the variance.
    2. Swapping that one latent must have an interchange accuracy of at least 85%.

    The check's k is 3. Explore in a cell of your own first, since the check has time for only a
    dozen trainings or so. Mind that two trainings of one size can differ.

    Return the dictionary and the latent's number. This is how a latent is scored:

    >>> swap = partial(swap_latents, dictionaries.load_dictionary("autoencoder"), latents=[0])
    >>> directions.interchange_accuracy(model, toks[:100], toks[100:200], 2, PLACE, swap) > 0.85
    False
    """
    ### BEGIN SOLUTION
    x = directions.read(model, toks, PLACE)
    own, donors = toks[:600].chunk(2)
    for _ in range(12):
        dictionary = train_autoencoder(x, k + 1, k)
        shifts = directions.mean_difference(dictionary.encode(x), data.carries(toks)[:, 2])
        latent = int(shifts.abs().argmax())
        swap = partial(swap_latents, dictionary, latents=[latent])
        if directions.interchange_accuracy(model, own, donors, 2, PLACE, swap) > 0.95:
            break
    return dictionary, latent
    ### END SOLUTION


# %% [markdown]
# Here is your latent, drawn like the six above.

# %%
tuned, latent = find_carry_latent(model, toks, 3)
tuned_score = score(partial(swap_latents, tuned, latents=[latent]))
plots.digit_pairs(
    sumtrans.neurons.pair_maps(tuned.encode(x)[:, [latent]], toks, 3)[..., 0],
    value_title="mean value",
    title=f"Latent {latent} of {tuned.n_latents}: interchange accuracy {tuned_score:.0%}",
)

# %% [markdown]
# A triangle again, but this latent fires in nearly every sum there, and no label trained it. Now
# the whole picture. We train four sizes on four seeds each, with the library's loop. For each
# dictionary we try the three latents that move most with the carry, and keep the best.
#
# **Predict.** As the dictionaries reconstruct better, what happens to their best latent?

# %%
sweep = {}
for n_latents, k in progress([(4, 3), (8, 4), (16, 4), (64, 8)]):
    points = sweep[f"{n_latents} latents, k = {k}"] = []
    for seed in range(4):
        dictionary = dictionaries.train_autoencoder(x, n_latents, k, steps=500, seed=seed)
        suspects = by_shift(dictionary.encode(x))[:3]
        best = max(score(partial(swap_latents, dictionary, latents=[one])) for one in suspects)
        points.append((dictionaries.variance_explained(x, dictionary(x)), best))
plots.scatter(
    sweep,
    x_title="variance explained",
    y_title="interchange accuracy of the best latent",
    title="Better reconstruction, worse carry",
)

# %% [markdown]
# <details><summary>Once you have passed: which dictionaries find the carry, and why</summary>
#
# The trend runs the wrong way. With 4 or 8 latents a dictionary explains under 95% of the variance,
# and on some seeds, though not on all, one latent moves the carry in more than 90% of the pairs.
# That rivals a direction trained on labels. With 64 latents it explains more than 99%, and its best
# latent stays under 40% on every seed. So a dictionary *can* find the carry, but we would not have
# picked that dictionary.
#
# This is called **feature splitting**. With latents to spare, it pays to have one for "a carry, and
# these digits" and another for "a carry, and those", since each then does two jobs for one of the
# $k$ places. That is what our six did: each also depends on A2 and B2, or on C1. The carry is still
# in the dictionary, but no one entry is the carry.
#
# </details>
#
# **Question 2.** The planted features were found by a dictionary with more latents than dimensions.
# The carry came out as one latent only with far fewer. What is different about the carry? And since
# we did find it, what stops us from doing the same for the unknown features of a language model?

# %% [markdown] tags=["written"] points=2
# The planted features were rare and independent, which is what the dictionary assumes. The carry is
# on in nearly half of the sums, and always beside the digits, which are there in every sum. A large
# dictionary saves places by merging the carry with particular digits, and it reconstructs better
# for doing so. Only one that is too small to afford those combinations keeps the carry whole.
#
# We chose the size, the seed and the latent by interchange accuracy, and that needs labels for a
# variable that we already knew. Without them we would go by variance explained or by the spliced
# model's accuracy, which favour the large dictionaries. And a size that suits one feature need not
# suit another.

# %% [markdown]
# ## What we have
#
# | Measure | Needs | What it tells you |
# |---|---|---|
# | variance explained | activations | little is lost; nothing about what a latent means |
# | the spliced model's accuracy | the model | what is lost does not matter to the task |
# | recovery | planted features | the method works where its assumption holds |
# | interchange accuracy | a known variable | the model uses this latent as that variable |
#
# A dictionary proposes units, and only an intervention can confirm one. In the next lesson we put a
# dictionary in the place of an MLP, and ask how its latents are wired.
#
# ## Further reading
#
# - Elhage and others, [Toy models of superposition](https://arxiv.org/abs/2209.10652): the toy
#   model, and the shapes that its features take.
# - Gao and others, [Scaling and evaluating sparse autoencoders](https://arxiv.org/abs/2406.04093):
#   top-k dictionaries on language models, with another remedy for dead latents.
# - Mueller and others, [MIB](https://arxiv.org/abs/2504.13151): methods scored against known
#   variables in language models, where dictionaries did no better than neurons.
