"""What 08_capstone says of the default model and its rivals."""

from sumtrans import circuits, data, svd


def claims(ns):
    for section in (_models, _carries, _sums, _margins, _circles):
        yield from section(ns)


def _names(ns, model, sites):
    labels = [label.replace("=", "`=`") for label in data.position_labels(ns.num_digits[model])]
    return [f"0.{head} at {labels[pos]}" for head, pos in sites]


def _positions(ns, model, sites):
    return {data.position_labels(ns.num_digits[model])[pos] for _, pos in sites[model]}


def _models(ns):
    shapes = [
        (m.cfg.n_layers, m.cfg.n_heads, m.cfg.d_model, m.cfg.n_ctx) for m in ns.models.values()
    ]
    assert shapes[0] == shapes[1] == shapes[2]
    assert all((heads, seq) == (4, 11) for _, heads, _, seq in shapes[3:])
    for name, model in ns.models.items():
        assert ns.predictions.prediction_stats(model, ns.sums[name]).mean_prob > 0.99
    yield "a mean probability above 0.99"


def _carries(ns):
    sites = ns.carry_sites
    yield "the carry sites are {}, {} and {}".format(*_names(ns, "default", sites["default"]))
    assert all(sites.values())
    assert _positions(ns, "rival_b", sites) == _positions(ns, "default", sites)
    assert not set(sites["rival_b"]) & set(sites["default"])
    assert all("B2" in _positions(ns, name, sites) for name in ("rival_c", "rival_d"))
    assert len(sites["rival_d"]) == 1
    yield "for `rival_d` that is the only site found"
    [site] = sites["rival_a"]
    digit = circuits.carry_scores(ns.models["rival_a"], ns.toks)[site].argmax()
    yield f"{_names(ns, 'rival_a', [site])[0]} works out the carry into C{digit}"


def _sums(ns):
    early, late = {"B0", "B1", "B2", "B3"}, {"=", "C0", "C1", "C2"}
    assert _positions(ns, "rival_a", ns.sum_sites) == late
    assert _positions(ns, "rival_b", ns.sum_sites) == early | {"A0", "="}
    assert _positions(ns, "default", ns.sum_sites) == early | late | {"A0"}
    for name in ("rival_c", "rival_d"):
        assert sum(pos < 7 for _, pos in ns.sum_sites[name]) <= 1 < len(ns.sum_sites[name])
    yield "`rival_a` gathers every column late"


def _margins(ns):
    carry, total = ns.carry_scores, ns.sum_scores
    assert not ((carry["default"] > 0.3) & (carry["default"] < 0.9)).any()
    assert not ((total["default"] > 0.1) & (total["default"] < 0.35)).any()
    halves = ((carry["rival_a"] > 0.45) & (carry["rival_a"] < 0.65)).nonzero().tolist()
    yield "{} and {} each bring the donor's carry".format(*_names(ns, "rival_a", halves))
    assert 0.4 < carry["rival_d"].flatten().topk(2).values[1] < 0.6
    yield "The second-best site of `rival_d` also scores about a half"
    for name in ("rival_b", "rival_d"):
        assert ((total[name] - circuits.SUM_THRESHOLD).abs() < 0.08).sum() >= 3


def _circles(ns):
    share = ns.in_plane
    assert svd.digits_in_order(ns.points["noise"])
    assert share["rival_d"] > 0.999 and svd.digits_in_order(ns.points["rival_d"])
    assert svd.digits_in_order(ns.points["rival_c"][[9, *range(1, 9), 0]])
    yield f"holds {share['default']:.0%} of our model's unembedding, against {share['noise']:.0%}"
    yield f"`rival_b` it is {share['rival_b']:.0%}, and for `rival_a` only {share['rival_a']:.0%}"
    yield f"`rival_a` has {ns.spectra['rival_a'][2]:.0%} of its unembedding at frequency 2"
    assert all(ns.spectra[name][1:3].sum() > 0.9 for name in ns.models)
    yield "more than 90% into frequencies 1 and 2"
    assert ns.spectra["noise"].max() < 0.35
