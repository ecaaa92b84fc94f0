"""Labelled images for training and evaluation: MNIST, IDX, npz, CSV and folders. Nothing here imports PyTorch."""

from inkdigit.datasets.dataset import SIDE_PX, Dataset, Split
from inkdigit.datasets.loading import DataSource, load_dataset, load_test_set

__all__ = ["SIDE_PX", "DataSource", "Dataset", "Split", "load_dataset", "load_test_set"]
