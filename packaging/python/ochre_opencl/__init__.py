"""Ochre for one Python environment. PyOpenCL finds it by itself, so there is nothing to import."""
