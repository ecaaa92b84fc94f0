"""The parts of the two systems that have solvers of their own: `dcst` and `alexnet-svm`."""
