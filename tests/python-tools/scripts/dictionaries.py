"""Dictionaries and top-level variables, for which the interpreter has shortcuts."""

import collections
import random
import sys
import tracemalloc
import unittest


def run(code, namespace):
    exec(code, namespace)
    return namespace


class Dictionaries(unittest.TestCase):
    def test_variables_agree_with_a_list_at_every_size_of_table(self):
        dice = random.Random(7)
        # A slot takes one byte, two and four at these sizes.
        for size in (3, 80, 200, 3000, 23000):
            names = [sys.intern(f"name_{number}") for number in range(size)]
            namespace, model = dict.fromkeys(names, 0), [0] * size
            for step in range(1, 150):
                at = dice.randrange(size)
                name = names[at]
                if model[at] is None:
                    self.assertRaises(NameError, eval, name, namespace)
                    model[at] = run(f"{name} = {step}", namespace)[name]
                elif step % 3:
                    run(f"{name} = {name} + {step}", namespace)
                    model[at] += step
                else:
                    run(f"del {name}", namespace)
                    model[at] = None
            self.assertEqual([namespace.get(name) for name in names], model)

    def test_an_equal_string_is_the_same_key(self):
        key = "".join(["to", "tal"])
        self.assertIsNot(key, "total")
        self.assertEqual(run("total += 1", {key: 1})[key], 2)
        self.assertEqual(collections.Counter(["".join(key), key, "total"]), {key: 3})

    def test_subclasses_keep_their_own_behaviour(self):
        class Loose(str):
            def __hash__(self):
                return hash(self.lower())

            def __eq__(self, other):
                return self.lower() == other.lower()

        class Doubling(dict):
            def __getitem__(self, key):
                return 2 * super().__getitem__(key)

        self.assertEqual(eval("total", {Loose("TOTAL"): 5}), 5)
        self.assertEqual(collections.Counter(["total", Loose("TOTAL")]), {"total": 2})
        self.assertEqual(eval("total", {}, Doubling(total=4)), 8)

    def test_an_objects_own_dictionary_can_hold_variables(self):
        class Point:
            def __init__(self, x):
                self.x = x

        one, other = Point(1), Point(10)
        exec("x += 1", {}, vars(one))
        self.assertEqual((one.x, other.x), (2, 10))

    def test_a_replaced_value_is_freed_once_the_new_one_is_in_place(self):
        seen = []

        class Watcher:
            def __del__(self):
                seen.append(namespace["value"])
                namespace.clear()

        namespace = {"value": Watcher()}
        run("value = value; value = 'new'", namespace)
        self.assertEqual((seen, namespace), (["new"], {}))

    def test_reading_and_writing_leave_no_reference_behind(self):
        value = object()
        namespace = {"value": value, "copy": None}
        before = sys.getrefcount(value)
        run("for _ in range(100):\n    copy = value\ncopy = None", namespace)
        self.assertEqual(sys.getrefcount(value), before)

    def test_functions_see_a_variable_that_the_top_level_replaces(self):
        code = "def get():\n    return n\ngot = []\nfor n in range(200):\n    got.append(get())"
        self.assertEqual(run(code, {})["got"], list(range(200)))

    def test_tracemalloc_sees_allocations(self):
        tracemalloc.start()
        blocks = [bytes(1000) for _ in range(100)]
        traced, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        self.assertGreaterEqual(traced, sum(map(len, blocks)))


if __name__ == "__main__":
    unittest.main()
