class DeviceError(Exception):
    """A script raised, faulted or ran out of time. `output` is what it had printed."""

    def __init__(self, cause: str, output: str = "") -> None:
        super().__init__(f"{cause}\nafter printing:\n{output[-2000:]}" if output else cause)
        self.output = output
