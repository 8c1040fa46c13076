class MidgeError(Exception):
    """A fault that the user can mend. The message is one line: the cause and, if known, the remedy."""
