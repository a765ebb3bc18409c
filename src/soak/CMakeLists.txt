# Not implemented.
