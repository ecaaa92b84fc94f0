"""Training sets whose every sample is a pure function of (seed, index), so that none is ever held in memory.

`sets` describes them, `cpu` draws them with Numba, and `device` draws the same samples with PyTorch.
"""

from inkdigit.augment.draws import sample_indices
from inkdigit.augment.sets import ELASTIC_MODES, PAPER_SETS, SET_NAMES, Augmentation, Elastic, Warp, named

__all__ = ["ELASTIC_MODES", "PAPER_SETS", "SET_NAMES", "Augmentation", "Elastic", "Warp", "named", "sample_indices"]
