import pytest
import torch

from sumtrans import SumDataset, _patching, carry, chains, data
from tests.library import plain

DIGITS = range(2, 7)


def test_the_first_sum_is_the_published_one():
    dataset = SumDataset(1)
    assert dataset.str_toks == [list("2764+1504=4268")]
    assert dataset.toks.tolist() == [[2, 7, 6, 4, 10, 1, 5, 0, 4, 11, 4, 2, 6, 8]]
    assert "".join(dataset.vocab) == "0123456789+="


def test_a_dataset_acts_as_a_sequence():
    dataset = SumDataset(5)
    assert len(dataset) == 5
    assert torch.equal(torch.stack(list(dataset)), dataset.toks)
    assert torch.equal(dataset[1:3], dataset.toks[1:3])
    assert dataset.to("meta").toks.is_meta


def test_the_seed_alone_decides_the_sums():
    assert torch.equal(SumDataset(9, seed=1).toks, SumDataset(9, seed=1).toks)
    assert not torch.equal(SumDataset(9, seed=1).toks, SumDataset(9, seed=2).toks)


@pytest.mark.parametrize("n", DIGITS)
@pytest.mark.parametrize("draw", [lambda *args: SumDataset(*args).toks, chains.chained_sums])
def test_sums_are_right_and_use_every_allowed_digit(n, draw):
    toks = draw(400, n)
    a, b, answer, carries, lengths = plain.columns(toks)
    assert [part.tolist() for part in data.split(toks)] == [a.tolist(), b.tolist(), answer.tolist()]
    assert torch.equal(data.carries(toks), carries)
    assert torch.equal(data.chain_length(toks), lengths)
    for number in a, b:
        assert [len(column.unique()) for column in number.T] == [5] + [10] * (n - 1)
        assert number[:, 0].max() == 4
    assert torch.equal(data.encode(*data.decode(toks), num_digits=n), toks)


def test_chained_sums_are_rich_in_nines():
    a, b, _ = data.split(chains.chained_sums(5000))
    assert (a + b == 9).float().mean(0).tolist() == pytest.approx([0, 0.55, 0.55, 0.55], abs=0.03)


def test_chain_lengths_of_known_sums():
    toks = data.encode("1999+1", "1999+0", "1555+1555", "1455+1545")
    assert data.chain_length(toks).tolist() == [[3, 2, 1, 0], [0] * 4, [1, 1, 1, 0], [3, 2, 1, 0]]


@pytest.mark.parametrize("n", DIGITS)
def test_each_answer_digit_is_predicted_one_position_early(n):
    labels = data.position_labels(n)
    assert (len(labels), labels[n], labels[-1]) == (3 * n + 2, "+", f"C{n - 1}")
    assert labels[data.answer_positions(n)] == ["=", *(f"C{i}" for i in range(n - 1))]


@pytest.mark.parametrize("text", ["7+35", " 7 + 35\n", "0007+0035", "7+35=", "7 + 35 = 42"])
def test_encode_reads_sums_as_people_write_them(text):
    assert data.decode(data.encode(text)) == ["0007+0035=0042"]


@pytest.mark.parametrize("n", DIGITS)
def test_twins_differ_in_one_carry_from_one_column(n):
    for digit in range(n - 1):
        for length in range(1, n - digit):
            twins = _patching.carry_pairs(60, digit, length, n, seed=0)
            (a0, b0, c0, _, chain0), (a1, b1, c1, _, chain1) = map(plain.columns, twins)
            origin, passed = digit + length, range(digit, digit + length)
            assert ((a0 != a1) | (b0 != b1)).any(0).nonzero().flatten().tolist() == [origin]
            assert ((a1 + b1 - a0 - b0)[:, origin] == 10).all()
            assert (chain0[:, digit] == 0).all() and (chain1[:, digit] == length).all()
            assert ((c1 - c0) % 10 == torch.tensor([i in passed for i in range(n)])).all()
            assert [data.split(toks)[2].tolist() for toks in twins] == [c0.tolist(), c1.tolist()]
        short = carry.carry_pairs(60, digit, n, 3), _patching.carry_pairs(60, digit, 1, n, 3)
        assert torch.equal(*map(torch.stack, short))
