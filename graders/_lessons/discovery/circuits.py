"""From scores to circuits: which edges can matter, and how much a circuit of each size explains."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import partial

from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

from graders._lessons.cases import slips
from graders._lessons.discovery.scores import paired_prompts
from graders._lessons.paths.language import TinyGPT2
from graders.authoring import EXACT, Case, Close, Draw, Exercise, Mistake
from sumtrans import edges
from sumtrans.edges import Edge


def live_edges(circuit: list[Edge]) -> list[Edge]:
    return edges.prune(circuit)


def _node(receiver: str) -> str:
    return receiver[:-2] if receiver[-1] in "qkv" else receiver


def _trim_once(circuit: list[Edge]) -> list[Edge]:
    fed = {"embed", *(_node(receiver) for _, receiver in circuit)}
    heard = {"logits", *(sender for sender, _ in circuit)}
    return [(u, v) for u, v in circuit if u in fed and _node(v) in heard]


def _trim(circuit: list[Edge], slip: str) -> list[Edge]:
    node = (lambda receiver: receiver) if slip == "inputs" else _node
    for _ in circuit:
        fed = {"embed", *(node(receiver) for _, receiver in circuit)}
        heard = {"logits", *(sender for sender, _ in circuit)}
        circuit = [
            (u, v)
            for u, v in circuit
            if (u in fed or slip == "no source") and (node(v) in heard or slip == "no end")
        ]
    return circuit


def _live_cases(draw: Draw) -> Iterator[Case]:
    """Chains of five edges: two whole, one that lacks its start and one that lacks its end."""
    yield dict(circuit=[("0.1", "logits"), ("embed", "mlp0"), ("embed", "0.1.v")])
    yield dict(circuit=[("1.0", "mlp2"), ("mlp2", "logits")])
    for _ in range(3):
        circuit: list[Edge] = []
        heads = draw.randn(12).argsort().tolist()
        for chain, kept in enumerate((slice(None), slice(None), slice(1, None), slice(-1))):
            layers = [chain + draw.randint(0, 2) * (chain == 3), 5, 6 + chain, 11]
            nodes = [f"{layer}.{heads[chain]}" for layer in layers]
            nodes[2] = f"mlp{layers[2]}"
            inputs = [n if n[0] == "m" else f"{n}.{'qkv'[draw.randint(0, 3)]}" for n in nodes]
            circuit += list(zip(["embed", *nodes], [*inputs, "logits"], strict=True))[kept]
        circuit += [("mlp8", f"11.{heads[0]}.k"), ("mlp6", f"11.{heads[3]}.q"), ("mlp7", "logits")]
        yield dict(circuit=[circuit[i] for i in draw.randn(len(circuit)).argsort()])


LIVE_EDGES = Exercise(
    live_edges,
    _live_cases,
    EXACT,
    points=2,
    difficulty=3,
    minutes=15,
    off_limits=(edges.prune,),
    hints=(
        "An edge is dead if nothing feeds its sender, or if nothing listens to the node that "
        "receives it. What can happen to other edges when you remove one?",
        'The receiver "5.1.q" belongs to the node "5.1". No other name ends in q, k or v.',
    ),
    mistakes=(
        Mistake(
            "one round",
            "You remove dead edges once. That can leave another node unfed or unheard, whose edges "
            "are then dead in their turn.",
            _trim_once,
        ),
        Mistake(
            "a head's inputs taken for nodes",
            'You treat "5.1.q" and "5.1" as unrelated. An edge into any input of a head feeds it.',
            partial(_trim, slip="inputs"),
        ),
        Mistake(
            "senders that nothing feeds",
            "You keep edges that the embedding cannot reach. Such a sender sees only the donor's "
            "values, and so sends the donor's value, edge or no edge.",
            partial(_trim, slip="no source"),
        ),
        Mistake(
            "receivers that nothing hears",
            "You keep edges from which no path leads on to the logits. What they bring is lost.",
            partial(_trim, slip="no end"),
        ),
    ),
)


def faithfulness_curve(
    model: TransformerBridge,
    toks: Tensor,
    donor_toks: Tensor,
    metric: Callable[[Tensor], Tensor],
    scores: dict[Edge, float],
    sizes: list[int],
) -> Tensor:
    return _curve(model, toks, donor_toks, metric, scores, sizes)


def _curve(
    model: TransformerBridge,
    toks: Tensor,
    donor_toks: Tensor,
    metric: Callable[[Tensor], Tensor],
    scores: dict[Edge, float],
    sizes: list[int],
    slip: str = "",
) -> Tensor:
    ranked = edges.top_edges(scores, len(scores))
    if slip == "signed":
        ranked.sort(key=scores.__getitem__, reverse=True)

    def within(size: int) -> list[Edge]:
        counts = range(1, len(ranked) + 1)
        fitting = bisect_right(counts, size, key=lambda k: len(edges.prune(ranked[:k])))
        return ranked[: size if slip == "top" else fitting]

    found = edges.faithfulness(model, toks, donor_toks, metric, map(within, sizes))
    if slip == "ratio":
        whole, empty = metric(model(toks)), metric(model(donor_toks))
        return (empty + found * (whole - empty)) / whole
    return 1 - found if slip == "lost" else found


def _curve_cases(draw: Draw) -> Iterator[Case]:
    """The donors' metric is kept well away from the prompts', since it is divided by their gap."""
    for shape, rows, sizes in ((2, 2, 6), 67, [0, 9, 4, 46]), ((3, 2, 4), 5, [12, 25, 60, 99, 200]):
        model, gap = TinyGPT2(draw.seed_for("curve"), *shape), 0.0
        while abs(gap) < 0.5:
            case = paired_prompts(draw, model, rows, 5)
            own, donors = (model.load()(case[side]) for side in ("toks", "donor_toks"))
            gap = float(case["metric"](own) - case["metric"](donors))
        names = edges.all_edges(model.load())
        scores = dict(zip(names, draw.randn(len(names)).tolist(), strict=True))
        yield case | dict(scores=scores, sizes=sizes)


FAITHFULNESS_CURVE = Exercise(
    faithfulness_curve,
    _curve_cases,
    Close(atol=1e-3, rtol=1e-3),
    points=3,
    difficulty=3,
    minutes=20,
    off_limits=(edges.faithfulness,),
    hints=(
        "You need two runs besides the circuits': which circuits score 0 and 1, and which plain "
        "runs of the model give the same logits as those?",
        "Taking one more of the ranked edges can bring many to life, but never kills one. So you "
        "can bisect for k, which matters when there are 32,491 of them.",
    ),
    mistakes=slips(
        _curve,
        (
            "dead edges counted",
            "top",
            "You take as many top edges as the size allows. Some of those are dead, and do not "
            "count, so there is room to go further down the ranking.",
        ),
        (
            "ranked with the sign",
            "signed",
            "You put the highest scores first. An edge that the metric needs has a large "
            "negative score, since patching it does harm: rank by size.",
        ),
        (
            "zero taken for the baseline",
            "ratio",
            "You divide by the whole model's metric. The empty circuit does not score zero: it "
            "scores what the donors do.",
        ),
        (
            "the share that is lost",
            "lost",
            "Your scale is upside down. The whole model should get 1, and no edges 0.",
        ),
    ),
)
