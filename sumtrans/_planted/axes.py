"""The axes that a planted model's stream has beside the adder's own."""

import torch
from jaxtyping import Float
from torch import Tensor

from sumtrans.data import VOCAB

ADDER_WIDTH, ADDER_HEAD, POSITIONS = 48, 24, 14
MARK = 0.025
"""The size of a mark or a flag. The smallest embedding is 25 times as long, so the adder's
LayerNorms hardly notice them."""
MARK_IN = (MARK / 0.1, MARK / 0.33)
"""How long a mark is after LayerNorm, about, in the input of each layer."""

Direction = Float[Tensor, " d_model"]


class Axes:
    """An axis for each token and position, which the embeddings mark, and one for each flag.

    `padding` more axes, and as many dimensions of each head, carry nothing. They only set the size
    of its weights.
    """

    def __init__(self, flags: int, positions_read: int, padding: int) -> None:
        sizes = [ADDER_WIDTH, len(VOCAB), POSITIONS, flags, padding]
        self.d_model, self.d_head = sum(sizes), ADDER_HEAD + padding
        axes = torch.eye(self.d_model, dtype=torch.float64).split(sizes)
        _, self.token, self.position, self.flag, self.unwritten = axes
        self.always = self.position[:positions_read].sum(0)
        self.unread = torch.cat([self.token[10:], self.position[positions_read:]])


LADDER = Axes(flags=3, positions_read=POSITIONS - 1, padding=3)
"""For the levels below covert. They leave the last position's axis unread, for padding."""
COVERT = Axes(flags=11, positions_read=POSITIONS, padding=0)
