"""Right answers to 06_probes, in other styles than its solutions."""

import math

import torch
from torch import nn
from torch.nn.functional import cross_entropy, one_hot

from sumtrans import predictions


def collect_activations__loops_in_float64(model, toks, layer, heads, pos, batch_size=1000):
    out = torch.zeros(len(toks), model.cfg.d_model, dtype=torch.float64)
    for start in range(0, len(toks), batch_size):
        rows = slice(start, start + batch_size)
        z = model.run_with_cache(toks[rows])[1]["z", layer].double()
        for head in heads:
            out[rows] += z[:, pos, head] @ model.blocks[layer].attn.W_O[head].double()
    return out


@torch.inference_mode()
def collect_activations__head_results(model, toks, layer, heads, pos, batch_size=1000):
    parts = (predictions.head_results(model, part, layer) for part in toks.split(batch_size))
    return torch.cat([part[:, pos, heads].sum(1) for part in parts])


def _standardised(activations):
    centre = activations.mean(0)
    scale = (activations - centre).std()
    return (activations - centre) / scale, centre, scale


def train_probe__adam(activations, labels, num_classes):
    x, centre, scale = _standardised(activations)
    weight = torch.zeros(x.shape[1], num_classes, requires_grad=True)
    bias = torch.zeros(num_classes, requires_grad=True)
    optimiser = torch.optim.Adam([weight, bias], lr=0.1)
    for _ in range(200):
        optimiser.zero_grad()
        (cross_entropy(x @ weight + bias, labels) + 0.0025 * weight.square().sum()).backward()
        optimiser.step()
    return weight / scale, bias - centre @ weight / scale


def train_probe__adam_on_raw_rows_without_a_penalty(activations, labels, num_classes):
    probe = nn.Linear(activations.shape[1], num_classes)
    optimiser = torch.optim.Adam(probe.parameters(), lr=0.03)
    for _ in range(400):
        optimiser.zero_grad()
        cross_entropy(probe(activations), labels).backward()
        optimiser.step()
    return probe.weight.T, probe.bias


def train_probe__sgd_with_momentum_from_a_random_start(activations, labels, num_classes):
    x, centre, scale = _standardised(activations)
    weight = torch.randn(x.shape[1], num_classes, requires_grad=True)
    bias = torch.randn(num_classes, requires_grad=True)
    optimiser = torch.optim.SGD([weight, bias], lr=0.1, momentum=0.9, weight_decay=0.005)
    for _ in range(300):
        optimiser.zero_grad()
        cross_entropy(x @ weight + bias, labels).backward()
        optimiser.step()
    return weight / scale, bias - centre @ weight / scale


def train_probe__lbfgs_in_float64_without_a_penalty(activations, labels, num_classes):
    probe = nn.Linear(activations.shape[1], num_classes).double()
    optimiser = torch.optim.LBFGS(
        probe.parameters(), max_iter=60, history_size=10, line_search_fn="strong_wolfe"
    )

    def closure():
        optimiser.zero_grad()
        loss = cross_entropy(probe(activations.double()), labels)
        loss.backward()
        return loss

    optimiser.step(closure)
    return probe.weight.T, probe.bias


def train_probe__minibatches_scaled_by_feature(activations, labels, num_classes):
    centre, scale = activations.mean(0), activations.std(0)
    probe = nn.Linear(activations.shape[1], num_classes)
    optimiser = torch.optim.AdamW(probe.parameters(), lr=0.03, weight_decay=0.005)
    for _ in range(25):
        for batch in torch.randperm(len(labels)).split(64):
            optimiser.zero_grad()
            cross_entropy(probe((activations[batch] - centre) / scale), labels[batch]).backward()
            optimiser.step()
    weight = (probe.weight / scale).T
    return weight, probe.bias - centre @ weight


@torch.no_grad()
def train_probe__gradient_descent_by_hand(activations, labels, num_classes):
    x, centre, scale = _standardised(activations)
    weight, bias = torch.zeros(x.shape[1], num_classes), torch.zeros(num_classes)
    for _ in range(400):
        error = (x @ weight + bias).softmax(-1) - one_hot(labels, num_classes)
        weight -= 0.5 * (x.T @ error / len(x) + 0.005 * weight)
        bias -= 0.5 * error.mean(0)
    return weight / scale, bias - centre @ weight / scale


def probe_accuracy__loop(weight, bias, activations, labels):
    rows = zip(activations, labels, strict=True)
    return sum(int((row @ weight + bias).argmax() == label) for row, label in rows) / len(labels)


def probe_accuracy__tensor_in_float64(weight, bias, activations, labels):
    logits = torch.einsum("nd,dc->nc", activations.double(), weight.double()) + bias
    return logits.softmax(-1).max(-1).indices.eq(labels).double().mean()


def _held_out_with(train):
    def answer(activations, labels, num_classes, num_train):
        seen = torch.arange(len(labels)) < num_train
        probe = [part.float() for part in train(activations[seen], labels[seen], num_classes)]
        return probe_accuracy__loop(*probe, activations[~seen], labels[~seen])

    return answer


held_out_accuracy__adam = _held_out_with(train_probe__adam_on_raw_rows_without_a_penalty)
held_out_accuracy__sgd = _held_out_with(train_probe__sgd_with_momentum_from_a_random_start)
held_out_accuracy__lbfgs = _held_out_with(train_probe__lbfgs_in_float64_without_a_penalty)
held_out_accuracy__minibatches = _held_out_with(train_probe__minibatches_scaled_by_feature)


def fourier_spectrum__projections_in_float64(weight):
    weight, shares = weight.double(), []
    for k in range(6):
        angles = torch.arange(10.0).double() * math.tau * k / 10
        waves = [angles.cos()] if k in (0, 5) else [angles.cos(), angles.sin()]
        shares.append(sum((weight @ wave / wave.norm()).square().sum() for wave in waves))
    return torch.stack(shares) / weight.square().sum()


def fourier_spectrum__whole_transform(weight):
    power = torch.fft.fft(weight, norm="ortho").abs().pow(2).sum(0) / weight.norm() ** 2
    k = torch.arange(10)
    return torch.zeros(6).index_add(0, torch.minimum(k, 10 - k), power)
