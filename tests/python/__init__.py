"""Tests of the Python package, which conftest.py finds in the build tree."""
