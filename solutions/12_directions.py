# %% [markdown]
# # 12. Is the carry a direction?
#
# Part one took the model apart at its joints: layers, heads and positions. Those are *our* units,
# and nothing obliges a model to respect them. In a large one, a single head or a single stream
# holds many things at once. The usual bet is that each of them is a **direction**: a variable's
# value is the activation's coordinate along some vector.
#
# In a language model that bet is hard to settle, because nobody knows the variables. We do. Each
# answer digit is $(A + B + \text{carry}) \bmod 10$. So in part two every method gets a score:
# **does it find what the model really uses?** This lesson builds the scorer, and then tries to
# fool it. It builds on lessons 5, 6 and 9.
#
# You have written enough hooks. From here on, three helpers do that for you.
#
# - `Place(hook, pos, head=None)` names what passes a hook point at one position, or at a list of
#   them. Each sum has one flat **row** there: the first position's numbers, then the second's.
# - `read(model, toks, place)` gives those rows, as `[batch, d]`.
# - `logits_with(model, toks, place, rows)` runs the model with your rows put in. It returns
#   `[batch, answer_digit, vocab]`, and gradients pass through it.
#
# Five of the seven exercises are **open**: they state a goal, and the check runs an experiment.
# Their checks use the course's model with its coordinates or its heads in another order, so work
# from your arguments, and leave them unchanged.

# %% tags=["setup"]
import math

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

import graders
import sumtrans
from graders import check
from sumtrans import data, plots, progress, svd
from sumtrans.directions import Place, logits_with, mean_difference, read

model = sumtrans.load_model().requires_grad_(False)
toks = sumtrans.SumDataset(2000).toks  # to find directions with
fresh = sumtrans.SumDataset(1000, seed=1).toks  # to score them on
donors = fresh.roll(1, 0)
stream = Place("blocks.0.hook_resid_post", "C1")  # after layer 0, where C2 is predicted

# %% [markdown]
# ## A candidate
#
# Take the stream after layer 0, at the position that predicts C2. The cheapest guess at a carry
# direction is the **difference of means**: the average row with a carry, less the average row
# without. `mean_difference(rows, labels)` gives it, for labels of 0 and 1. Here is each fresh sum's
# coordinate along it.

# %%
rows, carried = read(model, toks, stream), data.carries(toks)[:, 2]
fresh_rows, fresh_carried = read(model, fresh, stream), data.carries(fresh)[:, 2]
difference = mean_difference(rows, carried)
coordinate = fresh_rows @ F.normalize(difference, dim=0)
plots.histogram(
    {"no carry": coordinate[fresh_carried == 0], "carry": coordinate[fresh_carried == 1]},
    x_title="coordinate along the difference of means",
    title="The stream after layer 0, on one direction",
)

# %% [markdown]
# Two separate heaps. But this is a probe, and lesson 6 warned that a probe shows what *we* can
# read. To learn what the *model* reads, we must change that coordinate and nothing else.
#
# In lesson 5 we patched a whole site, and needed twins so that the donor brought only its carry.
# If the carry has a direction of its own, we can do without twins: take the donor's coordinate
# along that direction, and keep the rest of our own row. This is **subspace patching**.


# %% tags=["answer"]
def swap_subspace(
    own: Float[Tensor, "batch d"], donor: Float[Tensor, "batch d"], directions: Float[Tensor, "d k"]
) -> Float[Tensor, "batch d"]:
    """Move each row of `own` as little as possible, to agree with its donor along `directions`.

    That is, each new row has the same dot product as the donor's row with every column of
    `directions`. The columns are independent, but have any lengths and lie at any angles.

    Gradients must reach `directions`, since you will train them later.

    >>> own, donor = torch.tensor([[1.0, 1.0, 1.0]]), torch.tensor([[5.0, 6.0, 7.0]])
    >>> swap_subspace(own, donor, torch.tensor([[2.0, 1.0], [0.0, 1.0], [0.0, 0.0]])).round()
    tensor([[5., 6., 1.]])
    """
    ### BEGIN SOLUTION
    basis = torch.linalg.qr(directions).Q
    return own + (donor - own) @ basis @ basis.T
    ### END SOLUTION


# %% [markdown]
# ## The score
#
# Our hypothesis is a tiny program: work out the carry, then add it to the column. In that program
# we can overwrite the carry with a donor's, and see what comes out.
#
# | | Sum | Tens | Carry into them | C2 |
# |---|---|---|---|---|
# | own | 11**2**1 + 11**3**1 | 2 + 3 | 0 | 5 |
# | donor | 11**4**9 + 11**4**9 | 4 + 4 | 1 | 9 |
# | interchanged | | 2 + 3 | 1 | 6 |
#
# Neither sum has a 6 there. If the patched model says 6, then the patch has moved the carry, and
# has *not* moved the column's digits. The share of pairs on which the model and the program agree
# is the **interchange accuracy**.


# %% tags=["answer"]
def interchange_accuracy(
    model: TransformerBridge,
    toks: Int[Tensor, "batch seq"],
    donor_toks: Int[Tensor, "batch seq"],
    digit: int,
    place: Place,
    swap: Float[Tensor, "d k"],
) -> float:
    """How often swapping the directions `swap` at `place` acts like swapping the carry.

    Row i of `toks` has row i of `donor_toks` as its donor. A pair succeeds if the patched model's
    likeliest token for answer digit `digit` is what the program gives with the donor's carry into
    that digit. Count only the pairs for which the program's digit changes: a patch that does
    nothing would get all the others right. There is at least one such pair.

    A swap of the whole last stream brings the donor's 9, where the program says 6:

    >>> own, donor = data.encode("1121+1131"), data.encode("1149+1149")
    >>> last = Place("blocks.1.hook_resid_post", "C1")
    >>> interchange_accuracy(model, own, donor, 2, last, torch.eye(48))
    0.0
    """
    ### BEGIN SOLUTION
    swapped = swap_subspace(read(model, toks, place), read(model, donor_toks, place), swap)
    predicted = logits_with(model, toks, place, swapped)[:, digit].argmax(-1)
    a, b, answer = data.split(toks)
    wanted = (a + b + data.carries(donor_toks))[:, digit] % 10
    return (predicted == wanted)[wanted != answer[:, digit]].float().mean().item()
    ### END SOLUTION


# %% [markdown]
# We score the difference of means against two controls, a random direction and the whole row. It
# also has a rival: the weights of a least-squares fit of the carry from the row. That is the best
# linear *readout* of the carry, in the sense of squared error.
#
# **Predict.** Both candidates tell the carry almost perfectly. Which will move it better?

# %%
centred, target = (rows - rows.mean(0)).double(), carried.double() - carried.double().mean()
readout = (torch.linalg.pinv(centred, rtol=1e-5) @ target).float()
candidates = {
    "a random direction": torch.randn(48, 1, generator=torch.Generator().manual_seed(0)),
    "the whole row": torch.eye(48),
    "difference of means": difference[:, None],
    "least-squares readout": readout[:, None],
}
scores = {
    name: interchange_accuracy(model, fresh, donors, 2, stream, swap)
    for name, swap in candidates.items()
}
plots.bars(
    list(scores.values()),
    x=list(scores),
    x_title="what is swapped",
    y_title="interchange accuracy",
    title="Moving the carry into C2, after layer 0",
)

# %% [markdown]
# One direction of the 48 scores above 97%. The whole row scores only about 40%, because it brings
# the donor's digits too. A smaller patch is the better one.
#
# And the readout, which tells the carry in more than 99% of fresh sums, moves it in under 1%. A
# readout is free to magnify. It leans on directions in which the rows hardly vary, since little
# noise lives there. So own and donor lie very close along it, and a swap changes almost nothing.
#
# **Question 1.** A colleague finds a probe for the carry with perfect accuracy, swaps its
# direction, sees no effect, and concludes that the model does not use the carry at this place. What
# is wrong with that conclusion? And why does the whole row, which certainly holds the carry, score
# so much worse than one direction within it?

# %% [markdown] tags=["written"] points=2
# Many directions can read the carry, and the model need not use the one that a probe picks. A probe
# can rely on a faint, clean trace, along which a swap moves the row very little, and leaves the
# large signal that later layers read as it was. The failure counts against that direction alone.
# Here another direction at the same place moves the carry nearly always.
#
# Interchange accuracy asks for two things: that the carry moves, and that all else stays. The whole
# row also holds part of the column's own digits, so swapping it brings the donor's digits along,
# and the result is often not our own sum plus the donor's carry.

# %% [markdown]
# ## When the data mislead
#
# The difference of means worked because our sums are random: on average, the two groups differ in
# the carry and in little else that reaches this place. Real data are not like that. Sentences that
# are rude are also short, and a "rudeness direction" is partly a direction for length.
#
# So here is a skewed sample. In nearly all of its sums, the tens receive a carry exactly when their
# own two digits add to 10 or more.

# %%
a, b, _ = data.split(toks)
agrees = ((a + b)[:, 2] >= 10) == (carried == 1)
skewed = toks[agrees | (torch.arange(len(toks)) % 16 == 0)]
skewed_rows = read(model, skewed, stream)


# %% tags=["answer"]
def carry_direction(
    rows: Float[Tensor, "batch d"], toks: Int[Tensor, "batch seq"], digit: int
) -> Float[Tensor, " d"]:
    """Open. A direction that moves the carry into `digit`, found from a skewed sample.

    `rows` is the stream after layer 0 where `digit` is predicted, for about a thousand sums `toks`.
    In over nine in ten of them, the column receives a carry exactly when its own A + B is 10 or
    more. You do not get the model.

    The goal is an interchange accuracy of 90% on ordinary sums. The length does not matter.

    >>> carry_direction(read(model, toks, stream), toks, 2).shape
    torch.Size([48])
    """
    ### BEGIN SOLUTION
    a, b, _ = data.split(toks)
    causes = torch.cat([data.carries(toks)[:, digit, None], F.one_hot((a + b)[:, digit])], dim=1)
    return (torch.linalg.pinv(causes.float()) @ rows)[0]  # the carry's effect at a fixed A + B
    ### END SOLUTION


# %%
from_skewed = {
    "difference of means": mean_difference(skewed_rows, data.carries(skewed)[:, 2]),
    "yours": carry_direction(skewed_rows, skewed, 2),
}
skewed_scores = [
    interchange_accuracy(model, fresh, donors, 2, stream, direction[:, None].float())
    for direction in from_skewed.values()
]
plots.bars(
    skewed_scores,
    x=list(from_skewed),
    y_title="interchange accuracy",
    title="Directions found from the skewed sample",
)

# %% [markdown]
# The plain difference of means falls below 40%, and ours is back above 97%. But we could repair it
# only because we knew what the carry was mixed up with.
#
# ## Let the score find the direction
#
# There is a way that needs no such knowledge. Accuracy has no gradient, but the patched model's
# cross-entropy on the program's digit has one, and it reaches the direction through your
# `swap_subspace`. So freeze the model, and train the direction. This is **distributed alignment
# search**.


# %% tags=["answer"]
def learn_direction(
    model: TransformerBridge, toks: Int[Tensor, "batch seq"], digit: int, place: Place
) -> Float[Tensor, " d"]:
    """Open. One direction at `place`, trained to move the carry into `digit`.

    `toks` holds 1000 or more ordinary sums, from which you draw your own pairs. The check scores
    your direction on other sums, at two places. In the stream after layer 0, the goal is an
    interchange accuracy of 90%. At the other place the difference of means scores nothing, and the
    goal is 20%. A hundred steps on some 64 pairs each are enough, and take a second or two, if
    the learning rate is high: one that suits a network's weights hardly turns the direction.

    Wrap a loop's range in `progress(...)` to see how far it is.

    >>> learn_direction(model, toks, 2, stream).shape
    torch.Size([48])
    """
    ### BEGIN SOLUTION
    rows, carry = read(model, toks, place), data.carries(toks)[:, digit]
    a, b, _ = data.split(toks)
    direction = torch.randn(rows.shape[1], requires_grad=True)
    optimiser = torch.optim.Adam([direction], lr=0.1)
    for _ in progress(range(100), "learning a direction"):
        own, donor = torch.randint(len(toks), (2, 128))
        differ = carry[own] != carry[donor]
        own, donor = own[differ], donor[differ]
        swapped = swap_subspace(rows[own], rows[donor], direction[:, None])
        logits = logits_with(model, toks[own], place, swapped)[:, digit]
        optimiser.zero_grad()
        F.cross_entropy(logits, ((a + b)[own, digit] + carry[donor]) % 10).backward()
        optimiser.step()
    return direction.detach()
    ### END SOLUTION


# %% [markdown]
# **Predict.** The search starts from a random direction, and is never told the means. Will it end
# near their difference, or is there a better direction far away? We also try the stream after layer
# 1, where the carry has certainly arrived.

# %%
torch.manual_seed(0)
last_stream = Place("blocks.1.hook_resid_post", "C1")
learnt, by_layer = {}, {"difference of means": [], "learnt": []}
for place in (stream, last_stream):
    learnt[place.hook] = learn_direction(model, toks, 2, place).detach()
    found = mean_difference(read(model, toks, place), carried), learnt[place.hook]
    for name, direction in zip(by_layer, found, strict=True):
        by_layer[name].append(
            interchange_accuracy(model, fresh, donors, 2, place, direction[:, None])
        )
alike = F.cosine_similarity(learnt[stream.hook], difference, dim=0).abs()
print(f"After layer 0, the cosine between the two directions is {alike:.2f}.")
plots.bars(
    by_layer,
    x=["after layer 0", "after layer 1"],
    y_title="interchange accuracy",
    title="One direction for the carry into C2",
)

# %% [markdown]
# After layer 0 the search scores above 97%, and its cosine with the difference of means is above
# 0.85. Two very different methods have found much the same direction.
#
# After layer 1 both score below 20%. We will come back to that. First, let us use what we have.
#
# ## Steering
#
# If the carry is a coordinate, we should be able to set it with no donor at all. In lesson 9 you
# added a vector to sums that had no carry. Now you are not told which sums have one.


# %% tags=["answer"]
def steer_carry(
    rows: Float[Tensor, "batch d"],
    carry: int,
    examples: Float[Tensor, "n d"],
    example_carries: Int[Tensor, " n"],
) -> Float[Tensor, "batch d"]:
    """Open. Edit `rows` so that the model adds `carry` (0 or 1) in every sum, whatever is true.

    `rows` is the stream after layer 0, where one answer digit is predicted. About half of those
    sums carry into that digit. `examples` holds the same for other ordinary sums, and
    `example_carries` their true carries.

    The goal: with your rows put in, that digit is (A + B + carry) mod 10 in 95% of the sums.

    >>> examples = read(model, toks, stream)
    >>> steer_carry(examples[:5], 1, examples, data.carries(toks)[:, 2]).shape
    torch.Size([5, 48])
    """
    ### BEGIN SOLUTION
    unit = F.normalize(mean_difference(examples, example_carries), dim=0)
    level = examples[example_carries == carry].mean(0) @ unit
    return rows + (level - rows @ unit)[:, None] * unit
    ### END SOLUTION


# %% [markdown]
# **Predict.** The common way to steer a language model is to add one vector to every row, times a
# strength. Which strength will make all our sums carry?

# %%
fresh_a, fresh_b, fresh_answer = data.split(fresh)


def carries_one(edited: Tensor) -> Tensor:
    """For each fresh sum, whether C2 comes out as A + B + 1."""
    predicted = logits_with(model, fresh, stream, edited)[:, 2].argmax(-1)
    return (predicted == (fresh_a + fresh_b + 1)[:, 2] % 10).float()


strengths = torch.linspace(0, 2, 11)
pushed = torch.stack([carries_one(fresh_rows + s * difference) for s in strengths])
steered = carries_one(steer_carry(fresh_rows, 1, rows, carried)).mean()
plots.lines(
    {
        "vector added: sums without a carry": pushed[:, fresh_carried == 0].mean(1),
        "vector added: sums with one": pushed[:, fresh_carried == 1].mean(1),
        "yours: all sums": steered.expand(len(strengths)),
    },
    x=strengths,
    x_title="strength, in differences of means",
    y_title="share that give A + B + 1",
    title="Adding a vector, beside your steering",
)

# %% [markdown]
# None does. A push that is strong enough for the sums without a carry takes the others far past
# anything that the model has seen, and breaks them. The best strength gets under 85% of all the
# sums. Our `steer_carry` gets more than 99%.
#
# ## Where it stops being a direction
#
# After layer 1 no direction worked, and yet the model gets C2 right, so the carry has had its
# effect. To see what became of it, we take a difference of means for each value of (A + B) mod 10
# separately. If the carry is one direction, those ten vectors agree.

# %%
column = (a + b)[:, 2] % 10
agreement = []
for place in (stream, last_stream):
    here = read(model, toks, place)
    pushes = [mean_difference(here[column == s], carried[column == s]) for s in range(10)]
    pushes = F.normalize(torch.stack(pushes), dim=1)
    agreement.append(pushes @ pushes.T)
plots.heatmap(
    agreement,
    facets=["after layer 0", "after layer 1"],
    x_title="(A + B) mod 10",
    y_title="(A + B) mod 10",
    value_title="cosine",
    title="What a carry does to the stream, compared between sums",
)

# %% [markdown]
# After layer 0 every cosine is above 0.9. After layer 1, sums that lie five apart are pushed
# *against* each other: all those cosines are negative. This is lesson 5's turn of the circle: a
# step forward is to the left on one side of a circle, and to the right on the other. The carry is
# no longer stored beside the sum. It has been added to it.
#
# So no one vector can add 1 here. That does not put the stream beyond simple edits.


# %% tags=["answer"]
def turn_matrix(model: TransformerBridge, shift: int) -> Float[Tensor, "d_model d_model"]:
    """Open. A matrix that adds `shift` to every digit of the answer, modulo 10.

    The experiment replaces the last stream x, at blocks.1.hook_resid_post, by x @ matrix. At least
    90% of all answer digits of ordinary sums must then be predicted `shift` too high. `shift` is
    from 1 to 9, and `model` is the course's with its stream's coordinates reordered.

    >>> turn_matrix(model, 1).shape
    torch.Size([48, 48])
    """
    ### BEGIN SOLUTION
    # Go to the digits' logits, move each along, and come back to the stream.
    to_logits = model.W_U[:, :10]
    return to_logits.roll(shift, dims=1) @ torch.linalg.pinv(to_logits, rtol=0.01)
    ### END SOLUTION


# %%
turned = read(model, fresh, last_stream) @ turn_matrix(model, 1).float()
predicted = logits_with(model, fresh, last_stream, turned)[:, 2].argmax(-1)
table = [(predicted[fresh_answer[:, 2] == c]).bincount(minlength=12)[:10] for c in range(10)]
plots.heatmap(
    torch.stack(table),
    x_title="predicted C2",
    y_title="true C2",
    value_title="sums",
    title="The last stream, times your matrix for a shift of 1",
    decimals=0,
)

# %% [markdown]
# One matrix moves more than 99% of the digits on by one. "Not a direction" is a fact about one
# variable at one place. It does not mean that the place has no simple structure.
#
# ## An illusion
#
# Interchange accuracy is a causal test, so it is tempting to trust whatever it finds. Let us point
# the search at a place that we know to be innocent. In lesson 9, seven sites were enough for C2,
# and head 0.1 had none of them after B2. Here is its $z$ at all four positions from B3 to C1.
#
# **Predict.** What interchange accuracy can a direction reach there?

# %%
torch.manual_seed(0)
idle = Place("blocks.0.attn.hook_z", ["B3", "=", "C0", "C1"], head=1)
idle_rows = read(model, toks, idle)
suspect = F.normalize(learn_direction(model, toks, 2, idle).detach(), dim=0)
suspect_score = interchange_accuracy(model, fresh, donors, 2, idle, suspect[:, None])
print(f"Interchange accuracy: {suspect_score:.0%}")

by_position = {
    "the learnt direction's squared length": suspect.square(),
    "the carry's signal (squared difference of means)": mean_difference(idle_rows, carried) ** 2,
}
shares = {name: x.view(4, -1).sum(1) / x.sum() for name, x in by_position.items()}
plots.bars(
    shares,
    x=idle.pos,
    x_title="position",
    y_title="share",
    title="Head 0.1: where the direction lies, and where the carry does",
)

# %% [markdown]
# More than 25%, where a random direction gets under 1%. We could write that head 0.1 "partly
# mediates the carry", and it would be false. The direction has two halves.
#
# - One half lies at B3 and C0, where the head's output does vary with this carry. But nothing that
#   it writes there decides C2. That half is **disconnected**.
# - The other lies at C1, where the head's output is nearly the same in every sum. But *if* it
#   changed, it could write along the carry direction. That half is **dormant**.
#
# Call them $u$ and $v$, each of length 1, and swap along $(u + v) / \sqrt{2}$. If the donor differs
# from us by $\delta u$, the row moves by $\frac{\delta}{2}(u + v)$. The patch has read the carry
# from one half, and written it into the other. **It has built a path that the model does not
# have.**
#
# A good score is therefore not enough. We need a control.


# %% tags=["answer"]
def is_illusion(
    model: TransformerBridge,
    toks: Int[Tensor, "batch seq"],
    digit: int,
    place: Place,
    direction: Float[Tensor, " d"],
) -> bool:
    """Open. True if `direction` moves the carry only by waking a dormant path.

    False if it works through a path by which the model itself passes the carry into `digit`. The
    check's directions are plainly one or the other, and your verdict must be right on all of them.
    Its illusions are of the kind above, with their two halves at different positions.

    Each has an interchange accuracy of 20% or more, and some honest ones, which have useless parts
    as well, score no better than the illusions. A place may hold an honest direction besides the
    one in question. `place.pos` is always a list, `toks` holds 400 ordinary sums, and `model` has
    its heads shuffled.

    >>> honest = mean_difference(read(model, toks, stream), data.carries(toks)[:, 2])
    >>> is_illusion(model, toks[:400], 2, Place(stream.hook, ["C1"]), honest)
    False
    """
    ### BEGIN SOLUTION
    # With one direction for each position, a swap can take nothing from one position to another.
    pieces = torch.block_diag(*direction.view(len(place.pos), -1, 1))
    joined, apart = (
        interchange_accuracy(model, toks, toks.roll(1, 0), digit, place, swap)
        for swap in (direction[:, None], pieces)
    )
    return apart < joined / 2
    ### END SOLUTION


# %% [markdown]
# We ask for your verdict on the suspect, and on the true carry head at the same four positions. The
# figure has a cruder control, which swaps the whole place.

# %%
busy = Place(idle.hook, idle.pos, head=2)
controls = {"the direction": [], "the whole place": []}
for place, direction in (idle, suspect), (busy, mean_difference(read(model, toks, busy), carried)):
    swaps = direction[:, None], torch.eye(96)
    for name, swap in zip(controls, swaps, strict=True):
        controls[name].append(interchange_accuracy(model, fresh, donors, 2, place, swap))
    verdict = is_illusion(model, fresh[:400], 2, place, direction)
    print(f"Head 0.{place.head}: you say {'an illusion' if verdict else 'honest'}.")
plots.bars(
    controls,
    x=["head 0.1", "head 0.2"],
    y_title="interchange accuracy",
    title="An illusion and an honest direction, and their whole places",
)

# %% [markdown]
# The honest head stays above 97% when all of it is swapped. The suspect falls below 1%: giving
# head 0.1 *all* of the donor's values does less than giving it one direction of them.
#
# <details><summary>Once you have passed: our control</summary>
#
# We cut the direction into its four positions, and swap the pieces as four separate directions, so
# that no position can pass anything to another. The honest direction still scores above 97%, and
# the suspect under 1%.
#
# </details>
#
# **Question 2.** Earlier, the whole row also scored worse than one direction, and we took that as
# no fault of the direction. What is different here? Then say why "swap the whole place" would not
# have exposed this same direction, had the place held all three heads.

# %% [markdown] tags=["written"] points=2
# There the whole row changed C2 a great deal. It moved the carry and the digits with it, so the
# place was on the model's path, and the direction picked out one of the things that pass through
# it. Here the whole place does nothing to C2, so no real difference between two sums passes through
# it. The direction works only by making values at C1 that no sum produces.
#
# With all three heads the place would include 0.2 at C1, the true carry site. Swapping all of it
# would move the carry, and the control would pass, although our direction makes no use of that
# site. The control clears or condemns a place. To judge a direction, one must test its own parts.

# %% [markdown]
# ## What we have
#
# | Claim | Evidence |
# |---|---|
# | After layer 0, the carry is a direction. | A swap moves it alone, and setting it steers. |
# | After layer 1, it is not. | It has become a turn, which a matrix can repeat. |
# | To read a variable is not to move it. | The best readout has no effect. |
# | A patch can work by a path that the model lacks. | A search built one through an idle head. |
#
# All of these methods needed us to name the variable first. The next lessons ask what can be found
# without that: first in a model's own neurons, and then in a learnt dictionary. Interchange
# accuracy will be their judge.
#
# ### Further reading
#
# - Geiger and others (2023), [Finding Alignments Between Interpretable Causal Variables and
#   Distributed Neural Representations](https://arxiv.org/abs/2303.02536): the search.
# - Makelov and others (2023), [Is This the Subspace You Are Looking
#   for?](https://arxiv.org/abs/2311.17030): the illusion, in language models.
