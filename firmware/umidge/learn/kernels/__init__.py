"""The learner's kernels, in the same subset of Python as `umidge.kernels`."""
