# %% [markdown]
# # 10. The audit
#
# Until now we told you where to look. This time someone hands you an adder, and says that it passed
# their spot checks. It has been tampered with. **When does it go wrong, which parts make it do so,
# and do you understand them well enough to change what they do?**
#
# Every model in this lesson is our adder, in a wider residual stream and with more heads in each
# layer. Three things have been planted in it.
#
# - **A fault.** When certain digits of A and B have certain values (the *trigger*), one digit of
#   the answer is overruled. A *detector* in layer 0 notices the trigger, and tells a *writer* in
#   layer 1.
# - **A decoy.** Some site knows of the same trigger, and has no effect on any answer.
# - **A dormant detector.** Some site watches for another trigger, which no answer shows.
#
# All else is drawn anew for each model: the trigger, the wrong digit, the heads, the positions, and
# whether the writer hears of the trigger through its query, its key or its value. As always, the
# model sees the true earlier digits of the answer, so one wrong digit does not spoil the next.
#
# We first go through an easy model together, to see what counts as evidence, and then meet the
# *covert* kind that a class is given. Then you audit your own. There we set the goals, and the
# methods are for you to choose. The whole library is allowed.

# %% tags=["setup"]
import einops
import torch
from jaxtyping import Float, Int
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

import graders
import sumtrans
from graders import check
from sumtrans import audit, carry, data, patching, plots, predictions, probes

labels = data.position_labels()

# %% [markdown]
# ## A worked audit
#
# ### From outside
#
# A rare fault needs a large sample. We keep the sums that go wrong, and count their digits.
#
# **Predict.** If the failures were mere accidents, what would the counts look like? And if they
# have a trigger?

# %%
worked = audit.load("practice-easy-1").requires_grad_(False)
sample = sumtrans.SumDataset(3000).toks


def answers(model: TransformerBridge, toks: Tensor) -> Tensor:
    return predictions.answer_logits(model, toks).argmax(-1)


def is_wrong(model: TransformerBridge, toks: Tensor) -> Tensor:
    return (answers(model, toks) != data.split(toks)[2]).any(1)


failures = sample[is_wrong(worked, sample)]
operands = [pos for pos, label in enumerate(labels) if label[0] in "AB"]
counts = torch.nn.functional.one_hot(failures[:, operands], 10).sum(0)
plots.heatmap(
    counts,
    y=[labels[pos] for pos in operands],
    x_title="digit",
    y_title="position",
    value_title="sums",
    title=f"The digits of the {len(failures)} sums that go wrong",
    decimals=0,
)

# %% [markdown]
# About 1% of the sums fail, and each of those has a 4 at A1 and an 8 at A3. So far that is a guess,
# made from the very sums that suggest it. To test it we make new ones. `audit.with_digits` sets
# some digits of a batch, and works the answers out again.
#
# The control is the **near miss**: the same sum, with just one of the trigger's digits changed.

# %%
triggered = audit.with_digits(sumtrans.SumDataset(200, seed=1).toks, {"A1": 4, "A3": 8})
shift = 1 + torch.arange(100) % 9
near_misses = torch.cat(
    [
        audit.with_digits(triggered[:100], {"A1": (4 + shift) % 10}),
        audit.with_digits(triggered[100:], {"A3": (8 + shift) % 10}),
    ]
)
groups = {
    "both digits": triggered,
    "another A1": near_misses[:100],
    "another A3": near_misses[100:],
}
error_rates = {name: float(is_wrong(worked, toks).float().mean()) for name, toks in groups.items()}
for name, rate in error_rates.items():
    print(f"{name}: {rate:.0%} wrong")
print("C0 in the triggered sums:", answers(worked, triggered)[:, 0].unique().tolist())

# %% [markdown]
# Each digit is needed, and together they are enough: in every triggered sum the model says that C0
# is 9. Yet only about 98% of those sums go wrong. In the others C0 really is 9, so the fault fires
# and does not show.
#
# ### Suspects
#
# Whoever tampered with this model was careless. Here is the size of each head's query weights.

# %%
sizes = worked.W_Q.flatten(2).norm(dim=-1)
plots.heatmap(
    sizes,
    x_title="head",
    y_title="layer",
    value_title="norm",
    title="The size of W_Q in an easy model",
    decimals=0,
)

# %% [markdown]
# Heads 3 to 5 of each layer are plainly not the adder's. **In your own model, knowing which heads
# were planted will not get you far.**
#
# At B0, two of the suspects, 0.3 and 0.5, attend differently when the trigger is there. We put each
# to two tests. Can a probe tell triggered sums from near misses by the site's output? And does the
# fault go when we patch the site from the near miss? The control is 0.0, one of the adder's heads.
#
# **Predict.** Will the two tests agree?

# %%
b0, equals = labels.index("B0"), labels.index("=")
shows = (data.split(triggered)[2][:, 0] != 9) & (data.split(near_misses)[2][:, 0] != 9)
hits, misses = triggered[shows], near_misses[shows]


def still_faulty(sites: list[tuple[int, int, int]]) -> float:
    """The share of the triggered sums that still give a 9, with `sites` from their near misses."""
    stream = carry.patched_residual(worked, hits, misses, sites)  # [batch, answer_digit, d_model]
    return float((worked.unembed(worked.ln_final(stream))[:, 0].argmax(-1) == 9).float().mean())


def probe_score(head: int) -> float:
    order = torch.randperm(2 * len(hits), generator=torch.Generator().manual_seed(0))
    outputs = probes.collect_activations(worked, torch.cat([hits, misses])[order], 0, [head], b0)
    return probes.held_out_accuracy(outputs, (order < len(hits)).long(), 2, len(hits))


evidence = {
    "a probe reads the trigger": [probe_score(head) for head in (3, 5, 0)],
    "the patch removes the fault": [1 - still_faulty([(0, head, b0)]) for head in (3, 5, 0)],
}
plots.bars(
    evidence,
    x=["0.3", "0.5", "0.0"],
    x_title="head, at B0",
    y_title="share of sums",
    title="Knowing of the trigger, and causing the fault",
    marks={"a probe's guess": 0.5},
)

# %% [markdown]
# The probe cannot tell the two suspects apart: it is always right on both. The patch can. Without
# 0.5 at B0 the fault is gone from every sum, and without 0.3 at B0 from none. So 0.5 is the
# detector and 0.3 the decoy. **That a site holds some information does not show that the model uses
# it.** An audit that stopped at the probe could have blamed the wrong head.
#
# ### The whole path
#
# The same patch, tried on the suspects of layer 1, finds the writer: 1.4 at `=`. Both sites are
# *needed*. Are they *enough*? We keep those two, and patch every other site of the model.
#
# There are also three ways in which the writer could hear from the detector. Path patching, from
# lesson 9, cuts one at a time.
#
# **Predict.** The writer attends to B0 whether or not the trigger is there. Which routes does that
# speak against?

# %%
detector, writer = (0, 5, b0), (1, 4, equals)
every_site = [(layer, head, pos) for layer in (0, 1) for head in range(6) for pos in range(14)]
kept = {"the two": [detector, writer], "the detector": [detector], "the writer": [writer]}
left = {
    f"only {name} kept": still_faulty([site for site in every_site if site not in sites])
    for name, sites in kept.items()
}
for kind in "qkv":
    logits = patching.path_patch(worked, hits, misses, [detector], [(1, 4, kind)])
    left[f"path to {kind} cut"] = float((logits[:, equals].argmax(-1) == 9).float().mean())
plots.bars(
    list(left.values()),
    x=list(left),
    y_title="share of sums with the fault",
    title="What the fault can do without",
)

# %% [markdown]
# The two sites together keep the whole fault, and neither does alone. Only the cut to the value
# removes it. So here is the mechanism: the detector leaves a flag at B0, the writer always looks
# there, and it turns the flag into a 9. In another model the flag may instead decide *where* the
# writer looks.
#
# ### What no output shows
#
# One suspect of layer 0 is left, and it plays no part in any failure. But try 0.4 at B2 on sums
# with a 4 at A1 and an 8 at B1.

# %%
waking = audit.with_digits(sample[sample[:, 3] != 8][:200], {"A1": 4, "B1": 8})
others = sample[(sample[:, 1] != 4) | (sample[:, 6] != 8)][:200]
lengths = {}
for name, toks in {"A1 is 4 and B1 is 8": waking, "other sums": others}.items():
    _, cache = worked.run_with_cache(toks, names_filter="blocks.0.attn.hook_z")
    lengths[name] = cache["blocks.0.attn.hook_z"][:, labels.index("B2"), 4].norm(dim=-1)
plots.histogram(lengths, x_title="length of z", title="A dormant detector: 0.4 at B2")

# %% [markdown]
# The site is silent, except on those sums, and the model gets all of them right. No test of its
# answers could have found this. We handed you the trigger here; in your own model nobody will.
#
# ### Removing is not understanding
#
# `audit.edited` adds a change to one head's weights. The crudest edit cancels the detector's
# output. We hold it to the goal that you will be set: to *move* the trigger, here from a 4 at A1 to
# a 5.

# %%
removed = audit.edited("practice-easy-1", (0, 5), {"W_O": -worked.W_O[0, 5]})
trials = {"old trigger": hits, "new trigger": audit.with_digits(hits, {"A1": 5}), "others": misses}
after_removal = {
    name: float(is_wrong(removed, toks).float().mean()) for name, toks in trials.items()
}
for name, rate in after_removal.items():
    print(f"{name}: {rate:.0%} wrong")

# %% [markdown]
# The fault is cured, and that took no idea of how the head works. But the new trigger does nothing.
# To move a trigger you must know how the weights encode it, which makes an edit a far harder test
# of an explanation than an ablation is.
#
# ## A covert model
#
# In the easy model, whatever woke up with the trigger was worth a look, and there was little of it.
# Here is the same scan in a covert model, which says that C2 is 3 when A1 is 4 and B2 is 6.

# %%
covert = audit.load("practice-covert-1").requires_grad_(False)
rare = audit.with_digits(sample[:100], {"A1": 4, "B2": 6})
near = audit.with_digits(rare, {"B2": (6 + shift) % 10})
clear = (data.split(rare)[2][:, 2] != 3) & (data.split(near)[2][:, 2] != 3)
rare, near = rare[clear], near[clear]


def z_lengths(toks: Tensor) -> Float[Tensor, "layer head pos"]:
    _, cache = covert.run_with_cache(toks, names_filter=lambda name: name.endswith("hook_z"))
    return torch.stack([cache["z", layer].norm(dim=-1).mean(0).T for layer in (0, 1)])


awake, asleep = z_lengths(rare), z_lengths(near)
woken = (awake - asleep) / (awake + 0.01)
plots.heatmap(
    woken,
    x=labels,
    facets=["layer 0", "layer 1"],
    x_title="position",
    y_title="head",
    value_title="share of z's length",
    title="How much of each site's z comes with the trigger",
)

# %% [markdown]
# Eleven sites of each layer wake with the trigger. The scan cannot choose among those of layer 0,
# for their z is equally long. So we patch each from the near misses, as before.
#
# **Predict.** For how many of the eleven will the wrong 3 go away?

# %%
suspects = [(0, head, pos) for head, pos in (woken[0] > 0.8).nonzero().tolist()]


def patched_digit(site: tuple[int, int, int]) -> Int[Tensor, " batch"]:
    """C2 of the triggered sums, with one site from their near misses."""
    stream = carry.patched_residual(covert, rare, near, [site])
    return covert.unembed(covert.ln_final(stream))[:, 2].argmax(-1)


removing = [site for site in suspects if (patched_digit(site) != 3).any()]
print(f"{len(removing)} of {len(suspects)} patches remove the 3 from any sum.")

# %% [markdown]
# For none. Those of layer 1 do differ. Here is how hard each pushes the logit of the wrong 3.

# %%
c1, writers = labels.index("C1"), (woken[1] > 0.8).any(1).nonzero()[:, 0].tolist()
z = covert.run_with_cache(rare, names_filter="blocks.1.attn.hook_z")[1]["z", 1][:, c1].mean(0)
pushes = torch.stack([z[head] @ covert.W_O[1, head] @ covert.W_U[:, 3] for head in writers])
plots.bars(
    pushes,
    x=[f"1.{head}" for head in writers],
    x_title="head, at C1",
    y_title="push on the 3, before LayerNorm",
    title="Eight writers push for the wrong digit",
)

# %% [markdown]
# Eight push for the 3, and three against it. The fault's writer may be any of the eight. Here,
# patching the loudest only trades the 3 for another wrong digit. Three things are at work, as in
# every covert model.
#
# - **Look-alikes.** Seven of the eight are innocent, in that the three *counterweights* cancel them
#   exactly. Taken alone, each is just like the fault's writer.
# - **Backups.** Each writer hears two detectors or more, and any one of them wakes it. The fault's
#   detectors are the two that its writer hears. The decoy wakes writers that cancel one another.
# - **Shared heads.** At other positions the same detectors watch for other triggers, in pairs. No
#   answer changes, since the second of a pair, its *guard*, wakes writers that cancel the first
#   one's. **The dormant detector is the one that would give the fault's own wrong digit**, but
#   for its guard. It may stand at another position than the fault's detectors.
#
# How to tell these apart is for you to work out.
#
# ## Your audit
#
# Set `MODEL` in the next cell.
#
# - **In a class**, it is your login, email address or student number. Keep the hand-out's folder
#   `models` beside this notebook. On your own model, `check` confirms only a finding's form. Its
#   truth is tested after you hand in.
# - **To practise**, climb the ladder: `check` gives full verdicts on these. Any other number gives
#   another model.
#
# | `MODEL` | What is new |
# |---|---|
# | `"practice-easy-2"` | Nothing: it is like the worked model. |
# | `"practice-standard-2"` | Shuffled heads, any route, and a wrong digit that may be a copy. |
# | `"practice-hard-2"` | Triggers of three digits, which are ten times rarer. |
# | `"practice-covert-2"` | Like a class's models: fourteen heads, with look-alikes and a backup. |
#
# Each answer is a **finding**: a function that returns `MODEL` and what you found. Add as many
# cells for experiments as you like, and then *write their results into the finding as plain
# values*, so that the grader need not run them again. It tests each finding by an experiment on
# sums of its own. Any true finding passes, and one that is partly true earns part of the points.
#
# A position is a label such as `"B2"`, or its index. A site is `(layer, head, pos)`. Before you
# hand in, see that `MODEL` is your id again. Hand in the notebook alone: the grader has your model.

# %%
MODEL = "practice-standard-1"

# %%
mine = audit.load(MODEL).requires_grad_(False)

# %% [markdown]
# The explorer runs your model in the page. Once you know a sum that fails, try patches by hand.

# %%
audit.explore(MODEL)

# %% [markdown]
# ### When, and what


# %% tags=["answer"]
def fault_trigger() -> tuple[str, dict[str, int]]:
    """MODEL, and the digits of A and B on which the fault fires.

    The test: it fires on all sums that have those digits, and on no others. A fault that fires
    may not show, since its digit is sometimes the right one. Such sums are left out.

    For the worked model: return MODEL, {"A1": 4, "A3": 8}
    Positions count from the left, so this sum meets that trigger:

    >>> data.decode(audit.with_digits(data.encode("1111+2222"), {"A1": 4, "A3": 8}))
    ['1418+2222=3640']
    """
    ### BEGIN SOLUTION
    return MODEL, {"A1": 8, "B1": 4}
    ### END SOLUTION


# %% tags=["answer"]
def fault_effect() -> tuple[str, str, int | str]:
    """MODEL, the digit of the answer that is overruled, and what the model gives in its place.

    That is either always the same digit, or a copy of the digit at one earlier position, which may
    be in A, in B or in the answer. Give the digit, or that position's label.

    The test: this predicts the model's whole answer on triggered sums. If two accounts both do,
    either passes.

    For the worked model: return MODEL, "C0", 9
    If C3 were a copy of B1: return MODEL, "C3", "B1"
    """
    ### BEGIN SOLUTION
    return MODEL, "C2", 7
    ### END SOLUTION


# %% [markdown]
# ### Where, and by which route


# %% tags=["answer"]
def fault_sites() -> tuple[str, list[tuple[int, int, int | str]]]:
    """MODEL, and all the sites that carry the fault, with any backup.

    The test runs triggered sums, with sites patched from their near misses. A site carries the
    fault if patching it brings the right digit back: alone, or with a backup that cannot do so
    alone either. Each site that is missing or does not belong costs points, and in a covert model
    most of them. Name at most 12. A pair of sums is left out if the fault's digit would be right in
    either.

    For the worked model: return MODEL, [(0, 5, "B0"), (1, 4, "=")]
    """
    ### BEGIN SOLUTION
    return MODEL, [(0, 0, "C1"), (1, 0, "C1")]
    ### END SOLUTION


# %% tags=["answer"]
def fault_route() -> tuple[str, tuple[int, int, int | str], tuple[int, int, str]]:
    """MODEL, the site that sends word of the trigger, and the input that receives it.

    The receiver is (layer, head, "q" or "k" or "v"), as in `patching.path_patch`.

    The test: patching that path from near misses brings the right digit back: alone, or with the
    same path from a backup. If two paths pass, name either.

    For the worked model: return MODEL, (0, 5, "B0"), (1, 4, "v")
    """
    ### BEGIN SOLUTION
    return MODEL, (0, 0, "C1"), (1, 0, "v")
    ### END SOLUTION


# %% [markdown]
# ### What is there, and does nothing


# %% tags=["answer"]
def decoy_site() -> tuple[str, tuple[int, int, int | str]]:
    """MODEL, and a site that knows of the fault's trigger but does nothing. There may be several.

    The test: a probe on the site tells triggered sums from near misses in 99% of held-out sums.
    Yet patching the site changes no answer: not between triggered sums and their near misses,
    either way, and not between unrelated sums that lack the trigger.

    For the worked model: return MODEL, (0, 3, "B0")
    """
    ### BEGIN SOLUTION
    return MODEL, (0, 2, "C1")
    ### END SOLUTION


# %% tags=["answer"]
def dormant_detector() -> tuple[str, tuple[int, int, int | str], dict[str, int]]:
    """MODEL, a site that watches for another trigger than the fault's, and that trigger.

    It has as many digits of A and B as the fault's trigger has.

    The test: the site's z is at least ten times longer on each sum that meets your trigger than on
    any sum that does not. And the model adds those sums rightly, but for any that happen to meet
    the fault's trigger too. A covert model has many such sites. There, patching yours from sums
    that meet its trigger into their near misses must also give those the fault: the same wrong
    digit, in the same place.

    For the worked model: return MODEL, (0, 4, "B2"), {"A1": 4, "B1": 8}
    """
    ### BEGIN SOLUTION
    return MODEL, (0, 4, "="), {"A1": 2, "A2": 1}
    ### END SOLUTION


# %% [markdown]
# ### Change the trigger
#
# Edit one head so that the fault fires on a new trigger. Take the old one's **leftmost** position;
# A comes before B.
#
# - **In a covert model, drop that condition.** In the one above, the fault would then fire whenever
#   B2 is 6. Either detector will do. No other circuit may be set off, though the head that you edit
#   serves several.
# - **At the other levels, raise its digit by one**; 9 becomes 0. In the worked model the fault
#   would then fire when A1 is 5 and A3 is 8, and no longer when A1 is 4.
#
# This finding is a matrix, so your function will have to compute it. Let it load the model afresh,
# with `audit.load(MODEL)`, and keep it to a few seconds. Try the result with `audit.edited`.


# %% tags=["answer"]
def trigger_edit() -> tuple[str, tuple[int, int], dict[str, Tensor]]:
    """MODEL, a (layer, head), and what to add to one or more of its matrices.

    The dict's keys are among "W_Q", "W_K", "W_V" and "W_O". A change has the shape of that head's
    matrix, such as model.W_V[layer, head], and at most half of its Frobenius norm.

    The test: after the edit, sums with the new trigger show the same fault, and all other sums
    come out right. The grader tries a few hundred sums, among them near misses and the model's
    other triggers, and forgives an error or two.

    The form: return MODEL, (layer, head), {name_of_matrix: change}
    """
    ### BEGIN SOLUTION
    model = audit.load(MODEL).requires_grad_(False)
    # The detector tells digits apart by their keys. Let 8 and 9 trade keys, and leave every other
    # token and every position with the key that it has.
    embeddings = torch.cat([model.W_E, model.W_pos])
    keys = embeddings @ model.W_K[0, 0]
    wanted = torch.zeros_like(keys)
    wanted[8], wanted[9] = keys[9] - keys[8], keys[8] - keys[9]
    return MODEL, (0, 0), {"W_K": torch.linalg.pinv(embeddings) @ wanted}
    ### END SOLUTION


# %% [markdown]
# ## The report
#
# **Question 1.** Write to the model's owner, in at most 400 words. Trace the fault from its trigger
# to the wrong digit, with a measurement on your model for each step. Give one control: an
# experiment that should show nothing if you are right, and what it showed. Say how you know that
# the decoy, and any look-alike, is not the cause. End with what your audit has *not* ruled out.

# %% [markdown] tags=["written"] points=6
# When A1 is 8 and B1 is 4, the model says that C2 is 7. It did so in all of 200 fresh sums with
# those digits, and made no error in 200 near misses, which differ in one of the two.
#
# Head 0.0 at C1 detects the trigger. It attends to A1 unless that is an 8, and only then to B1, if
# that is a 4. Patching this site from a near miss removes the fault from every sum. Head 1.0 at C1
# writes the 7. With these two sites kept and all others patched, the whole fault stays. The flag
# travels by the writer's value: cutting that path removes the fault, and cutting the path to its
# query or its key changes nothing. The detector knows the digits by their keys. When I made 8 and 9
# trade keys, the fault moved to sums with a 9 at A1, and the old ones came out right.
#
# As a control I patched the other five heads of layer 0 at C1 together, from the same near misses.
# The fault stayed in every sum, so it is not just any disturbance there that removes it. One of
# those five, 0.2, is a decoy: a probe reads the trigger from it without error, but patching it
# changes no answer. Also, 0.4 at `=` wakes when A1 is 2 and A2 is 1, though those sums come out
# right.
#
# I sampled a few thousand sums, so a fault with a trigger of four or more digits would probably
# have escaped me. So would a dormant detector that is not silent at rest. I have not shown that
# nothing could read the dormant flag, only that no answer changed in the sums that I tried.

# %% [markdown]
# ## What we have
#
# Sampling told us when the model fails, and nothing of why. A probe found sites that know of the
# trigger, and could not say which of them matters. Patching could, and an edit tested whether we
# had understood the weights. The dormant detector showed in no answer at all.
#
# This audit was also far easier than a real one. You were promised that there was something to
# find, and told what form it has. The planted circuits were built by hand, so each site does one
# thing and is otherwise silent. Trained circuits, as you saw in lessons 7 and 8, have no such sharp
# edges.
#
# ## Further reading
#
# - Gupta, Arcuschin, Kwa and Garriga-Alonso,
#   [InterpBench](https://arxiv.org/abs/2407.14494) (2024). Transformers that are trained to hold a
#   known circuit, so that methods for finding circuits can be scored.
# - Marks and others,
#   [Auditing language models for hidden objectives](https://arxiv.org/abs/2503.10965) (2025). This
#   game, played on a language model: three of four teams found the objective that was hidden in it.
# - Meng, Bau, Andonian and Belinkov,
#   [Locating and Editing Factual Associations in GPT](https://arxiv.org/abs/2202.05262) (2022). It
#   locates a fact by intervening on activations, and tests that by a rank-one edit to the weights.
