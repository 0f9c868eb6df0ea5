"""Classify a problem, hand it to SciPy or HiGHS, and verify the answer."""
