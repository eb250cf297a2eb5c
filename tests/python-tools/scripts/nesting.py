"""What is nested too deeply raises an error that can be handled, and can always be freed."""

import functools
import json
import pickle
import sys
import unittest

TOO_DEEP = 200_000


class Node:
    def __init__(self, inner):
        self.inner = inner


def nested(wrap, depth=TOO_DEEP, inner=None):
    for _ in range(depth):
        inner = wrap(inner)
    return inner


CONTAINERS = (lambda inner: [inner], lambda inner: (inner,), lambda inner: {"inner": inner})


class Nesting(unittest.TestCase):
    def test_a_long_chain_is_freed(self):
        for wrap in (*CONTAINERS, Node):
            last = object()
            references = sys.getrefcount(last)
            nested(wrap, inner=last)
            self.assertEqual(sys.getrefcount(last), references)

    def test_showing_comparing_and_saving_raise(self):
        for wrap in CONTAINERS:
            one, other = nested(wrap), nested(wrap)
            for action in (repr, json.dumps, pickle.dumps, [other].index):
                self.assertRaises(RecursionError, action, one)

    def test_json_that_is_too_deep_raises(self):
        for start in ("[", '{"inner":'):
            self.assertRaises(RecursionError, json.loads, start * TOO_DEEP)

    def test_other_recursions_of_c_code_raise(self):
        classes = nested(lambda inner: (inner,), inner=int)
        self.assertRaises(RecursionError, isinstance, "", classes)
        self.assertRaises(RecursionError, issubclass, str, classes)
        self.assertRaises(RecursionError, str, nested(ValueError))

    def test_an_object_that_is_its_own_call_method_raises(self):
        class Endless:
            pass

        Endless.__call__ = Endless()
        self.assertRaises(RecursionError, Endless())

    def test_ordinary_depths_work(self):
        value = nested(CONTAINERS[0], depth=900)
        self.assertTrue(json.loads(json.dumps(value)) == value)

        @functools.cache
        def total(number):
            return number and number + total(number - 1)

        self.addCleanup(sys.setrecursionlimit, sys.getrecursionlimit())
        sys.setrecursionlimit(10_000)
        self.assertEqual(total(1800), 1800 * 1801 // 2)


if __name__ == "__main__":
    unittest.main()
