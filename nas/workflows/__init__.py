"""A typed request in, finished work out. The Python API is these."""
