# What stock firmware freezes. Midge adds a line for each model.
# ruff: noqa: F821
include("$(BOARD_DIR)/manifest.py")
