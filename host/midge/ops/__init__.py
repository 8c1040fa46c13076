"""One file a family of operators, named like its kernels' file. See docs/adding-a-layer.md.

Each holds all that the host knows of its operators: meaning and traits, quantisation, proof, simulation,
pruning and plan. `Op.named` finds every file here. A simulation never calls a kernel, so that it can judge it.
"""
