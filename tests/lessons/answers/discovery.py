"""Right answers to 16_discovery, in other styles."""

from itertools import combinations, product

import torch

from sumtrans import edges, patching
from tests.lessons import solved


def induction_scores__loops(model, toks):
    _, cache = model.run_with_cache(toks)
    patterns = torch.stack([cache["pattern", layer] for layer in range(model.cfg.n_layers)], 1)
    shares = []
    for row, pattern in zip(toks.tolist(), patterns, strict=True):
        for here, token in enumerate(row):
            if after := [i + 1 for i in range(here) if row[i] == token]:
                shares.append(pattern[:, :, here, after].sum(-1))
    return sum(shares) / len(shares)


def induction_scores__previous_tokens(model, toks):
    previous = torch.nn.functional.pad(toks, (1, -1), value=-1)
    wanted, scores = (toks[:, :, None] == previous[:, None]).tril(), []

    def score(pattern, hook):
        scores.append((pattern * wanted[:, None]).sum(-1).transpose(1, 2)[wanted.any(-1)].mean(0))

    names = [f"blocks.{layer}.attn.hook_pattern" for layer in range(model.cfg.n_layers)]
    model.run_with_hooks(toks, fwd_hooks=[(name, score) for name in names])
    return torch.stack(scores)


def _changes(model, toks, donor_toks):
    own, donor = (model.run_with_cache(side)[1] for side in (toks, donor_toks))
    outputs = {
        (layer, head): (donor["z", layer] - own["z", layer])[:, :, head] @ model.W_O[layer, head]
        for layer, head in product(range(model.cfg.n_layers), range(model.cfg.n_heads))
    }
    norms = [*(f"blocks.{layer}.ln2" for layer in range(model.cfg.n_layers)), "ln_final"]
    return outputs, norms, own["resid_pre", 0], donor["resid_pre", 0]


def edge_attribution__a_weight_on_each_edge(model, toks, donor_toks, metric, steps):
    outputs, norms, start, end = _changes(model, toks, donor_toks)
    weights = torch.zeros(model.cfg.n_layers, model.cfg.n_heads, len(norms), requires_grad=True)

    def patch(receiver):
        moves = [weights[*head, receiver] * x for head, x in outputs.items() if head[0] <= receiver]
        return lambda stream, hook: stream + sum(moves)

    for k in range(steps):
        hooks = [("blocks.0.hook_resid_pre", lambda x, hook, k=k: x + (end - start) * k / steps)]
        hooks += [(f"{norm}.hook_in", patch(i)) for i, norm in enumerate(norms)]
        (metric(model.run_with_hooks(toks, fwd_hooks=hooks)) / steps).backward()
    return weights.grad


def edge_attribution__added_zeros(model, toks, donor_toks, metric, steps):
    outputs, norms, start, end = _changes(model, toks, donor_toks)
    zeros = [torch.zeros_like(start, requires_grad=True) for _ in norms]
    hooks = [
        (f"{n}.hook_in", lambda x, hook, z=z: x + z) for n, z in zip(norms, zeros, strict=True)
    ]
    for share in torch.arange(steps) / steps:
        moved = "blocks.0.hook_resid_pre", lambda x, hook, a=share: (1 - a) * start + a * end
        metric(model.run_with_hooks(toks, fwd_hooks=[moved, *hooks])).backward()
    scores = torch.zeros(model.cfg.n_layers, model.cfg.n_heads, len(norms))
    for (layer, head), output in outputs.items():
        for receiver in range(layer, len(norms)):
            scores[layer, head, receiver] = (output * zeros[receiver].grad).sum() / steps
    return scores


def _node(receiver):
    return ".".join(receiver.split(".")[:2])


def live_edges__two_searches(circuit):
    def reach(start, links):
        found, waiting = {start}, [start]
        while waiting:
            here = waiting.pop()
            new = {to for source, to in links if source == here} - found
            found, waiting = found | new, [*waiting, *new]
        return found

    links = [(sender, _node(receiver)) for sender, receiver in circuit]
    fed, heard = reach("embed", links), reach("logits", [link[::-1] for link in links])
    return [edge for edge in circuit if edge[0] in fed and _node(edge[1]) in heard]


def live_edges__recursion(circuit):
    def fed(node):
        return node == "embed" or any(fed(u) for u, v in circuit if _node(v) == node)

    def heard(node):
        return node == "logits" or any(heard(_node(v)) for u, v in circuit if u == node)

    return [(u, v) for u, v in circuit if fed(u) and heard(_node(v))]


def faithfulness_curve__one_edge_at_a_time(model, toks, donor_toks, metric, scores, sizes):
    ranked = sorted(scores, key=lambda edge: abs(scores[edge]), reverse=True)
    values = []
    for size in (*sizes, 0, len(ranked)):
        k = min(size, len(ranked))
        while k < len(ranked) and len(edges.prune(ranked[: k + 1])) <= size:
            k += 1
        values.append(metric(edges.run_circuit(model, toks, donor_toks, ranked[:k])).item())
    *found, empty, whole = values
    return torch.tensor([(value - empty) / (whole - empty) for value in found])


def faithfulness_curve__halving(model, toks, donor_toks, metric, scores, sizes):
    ranked = edges.top_edges(scores, len(scores))
    empty, whole = (metric(patching.run_prompts(model, side)) for side in (donor_toks, toks))
    curve = torch.empty(len(sizes))
    for i, size in enumerate(sizes):
        low, high = 0, len(ranked)
        while low < high:
            middle = (low + high + 1) // 2
            fits = len(edges.prune(ranked[:middle])) <= size
            low, high = (middle, high) if fits else (low, middle - 1)
        curve[i] = metric(edges.run_circuit(model, toks, donor_toks, ranked[:low])) - empty
    return curve / (whole - empty)


def search_edges__from_exact_patches(model, toks, donor_toks, metric, budget):
    task, circuit = (model, toks, donor_toks, metric), edges.all_edges(model)
    while len(circuit) > budget:
        left = edges.faithfulness(*task, [set(circuit) - {edge} for edge in circuit])
        keep = max(budget, len(circuit) // 2 if len(circuit) > 2 * budget else len(circuit) - 1)
        circuit = [circuit[i] for i in left.argsort()[:keep]]
    return circuit


def search_edges__every_way_to_fill_up(model, toks, donor_toks, metric, budget):
    task = model, toks, donor_toks, metric
    ranked = edges.top_edges(edges.edge_scores(*task, steps=10), budget + 4)
    sure, unsure = ranked[: budget - 4], ranked[budget - 4 :]
    circuits = [[*sure, *others] for others in combinations(unsure, 4)]
    return circuits[edges.faithfulness(*task, circuits).argmax()]


def solved_circuit():
    return solved.namespace("16_discovery")["greater_than_circuit"]()


def greater_than_circuit__pasted_lists():
    return [list(edge) for edge in sorted(solved_circuit())]


def greater_than_circuit__other_edges():
    return [*solved_circuit(), ("6.9", "mlp9"), ("mlp1", "6.9.v")]
