"""From pages to calibrated results. Nothing here imports PyTorch."""
