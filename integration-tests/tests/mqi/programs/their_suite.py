"""Runs the tests in the working directory, but for the modules and methods that the arguments name."""

import sys
import unittest
from pathlib import Path


def flattened(suite):
    for item in suite:
        yield from flattened(item) if isinstance(item, unittest.TestSuite) else [item]


left_out = set(sys.argv[1:])
sys.path.insert(0, ".")
modules = sorted({path.stem for path in Path().glob("test_*.py")} - left_out)
tests = flattened(unittest.defaultTestLoader.loadTestsFromNames(modules))
suite = unittest.TestSuite(test for test in tests if test.id().split(".")[-1] not in left_out)
sys.exit(not unittest.TextTestRunner(buffer=True).run(suite).wasSuccessful())
