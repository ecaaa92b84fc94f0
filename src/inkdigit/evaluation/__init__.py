"""Measuring classifiers: metrics, ensembles, figures and the HTML report. Nothing here imports PyTorch."""
