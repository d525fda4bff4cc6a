"""Names for the types that every analysis shares."""

from typing import Literal

from jaxtyping import Int
from torch import Tensor

Tokens = Int[Tensor, "batch seq"]
Position = int | str
"""An index, or a label such as "C1"."""
Mode = Literal["write", "read"]
Site = tuple[int, int, int]
"""One head at one position: (layer, head, pos)."""
