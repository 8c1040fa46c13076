"""The host's half of learning on the board: what it starts from, and what comes back."""
