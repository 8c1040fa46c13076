"""Learning on the board. Programs use it through `umidge.train`, or a module exported as trainable."""
