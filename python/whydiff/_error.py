class Error(ValueError):
    """Bad input. The message names the file or argument, and the remedy."""


Error.__module__ = "whydiff"
