"""The data stack gives here what it gives on Linux. The script runs in an empty directory."""

import functools
import importlib.metadata
import io
import itertools
import pickle
import sqlite3
import unittest
import warnings
from pathlib import Path
from unittest.mock import patch

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from lxml import etree
from PIL import Image, ImageDraw, ImageFile, ImageFont
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee
from sklearn.datasets import make_classification, make_moons
from sklearn.preprocessing import LabelEncoder


def gradient(mode="RGB", size=(67, 45)):
    across, down = np.meshgrid(np.linspace(0, 255, size[0]), np.linspace(0, 255, size[1]))
    return Image.fromarray(np.dstack([across, down, 255 - across]).astype("u1")).convert(mode)


def saved(image, kind="JPEG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def distance(one, other):
    return np.abs(np.asarray(one, float) - np.asarray(other, float)).mean()


class FloatingPointErrors(unittest.TestCase):
    def test_they_warn(self):
        for compute, message in [
            (lambda: np.ones(2) / 0, "divide by zero encountered in divide"),
            (lambda: np.arange(1) / 0, "invalid value encountered in divide"),
            (lambda: np.log(pd.Series([0.0])), "divide by zero encountered in log"),
            (lambda: np.exp(1000), "overflow encountered in exp"),
            (lambda: 1 / np.float64(0), "divide by zero encountered in scalar divide"),
            (lambda: np.corrcoef([1, 1], [1, 2]), "invalid value encountered in divide"),
        ]:
            with self.subTest(message), self.assertWarnsRegex(RuntimeWarning, message):
                compute()

    def test_only_new_ones_raise(self):
        with np.errstate(all="raise"):
            self.assertEqual(str(np.array([np.inf, np.nan]) * 2), "[inf nan]")
            self.assertEqual((pd.Series([1.0]) / 0).tolist(), [np.inf])
            values = np.ones(1)
            with self.assertRaisesRegex(FloatingPointError, "divide by zero"):
                values /= 0


class Indices(unittest.TestCase):
    def test_methods_and_other_packages_give_64_bits(self):
        array, series = np.array([3, 0, 2]), pd.Series([3, 0, 2])
        made = [
            *(array.argsort(), array.argmax(), array.nonzero()[0], array.searchsorted(1)),
            *(series.argsort(), series.argmin(), pd.cut(series, 2, labels=False)),
            *(pd.factorize(array)[0], LabelEncoder().fit_transform(array)),
        ]
        self.assertEqual([str(each.dtype) for each in made], ["int64"] * len(made))
        self.assertEqual(pd.factorize(array.astype("i4"))[1].dtype, np.int32)
        self.assertEqual(np.arange(100_000).argmax() ** 2, 99_999**2)

    def test_so_do_groups_masked_arrays_and_text(self):
        array, series = np.array([3, 0, 3], "i4"), pd.Series([3, 0, 3])
        made = [
            *(series.groupby(series).indices[3], series.index.argsort()),
            *(series.index.get_indexer_for([1]), np.unique_all(array).inverse_indices),
            *(np.ma.masked_less(array, 1).count(), np.strings.find(["ab"], "b")),
            make_moons(4)[1],
        ]
        self.assertEqual([str(each.dtype) for each in made], ["int64"] * len(made))
        self.assertEqual(np.unique_all(array).values.dtype, np.int32)


class Casts(unittest.TestCase):
    def test_a_float_that_does_not_fit_warns_and_gives_no_likely_number(self):
        for source in ("f2", "f4", "f8"):
            for kind in ("i4", "i8"):
                with self.assertWarnsRegex(RuntimeWarning, "invalid value encountered in cast"):
                    made = np.array([np.nan, np.inf, -np.inf, -1.5], source).astype(kind)
                self.assertEqual(made.tolist(), [np.iinfo(kind).min] * 3 + [-1])

    def test_one_that_fits_does_not_warn(self):
        for kind, given, expected in [
            ("i4", [-(2**31) - 0.5, 2**31 - 0.5], [-(2**31), 2**31 - 1]),
            ("i8", [-(2.0**63), 2.0**62], [-(2**63), 2**62]),
            ("u1", [-1.5, 255.9, 300.7], [255, 255, 44]),
            ("u4", [2.0**32 - 1], [2**32 - 1]),
            ("u8", [1.5, 2.0**63 + 2048], [1, 2**63 + 2048]),
        ]:
            with self.subTest(kind), warnings.catch_warnings(action="error"):
                self.assertEqual(np.array(given).astype(kind).tolist(), expected)


class Integers(unittest.TestCase):
    def test_the_default_has_64_bits(self):
        made = [
            *(np.array([1, -1]), np.arange(3), np.full(2, 3), np.zeros(1, int), np.ones(1, "int")),
            *(np.array([True]) + 1, np.where([True], 1, 0), np.add(1, 2), np.int_(1)),
            *(np.array([True]).sum(), np.ones(1, "i4").cumsum(), pd.Series([1.0]).astype(int)),
        ]
        self.assertEqual([str(each.dtype) for each in made], ["int64"] * len(made))
        self.assertEqual(np.ones(1, "u1").sum().dtype, np.uint64)
        self.assertEqual(np.arange(100_000).sum(), 4_999_950_000)
        self.assertEqual(repr(np.array([100_000]) ** 2), "array([10000000000])")

    def test_a_function_of_python_integers_works_in_64_bits(self):
        self.assertEqual(np.power(10, 10), 10**10)
        self.assertEqual(np.left_shift(1, 40), 2**40)
        self.assertEqual((np.array([True]) << 40).tolist(), [2**40])
        self.assertEqual(np.mod(2**40, 7), 2**40 % 7)
        self.assertEqual((np.array([3], "i1") ** 2).dtype, np.int8)
        functions = [it for it in vars(np).values() if isinstance(it, np.ufunc)]
        for function in functions:
            if "ll->l" in function.types and not function.signature:
                self.assertEqual(function(4, 2).dtype, np.int64, function)

    def test_they_serve_as_indices(self):
        self.assertEqual(np.repeat([5, 6], np.array([2, 1])).tolist(), [5, 5, 6])
        self.assertEqual(np.add.reduceat([1, 2, 3], np.array([0, 2])).tolist(), [3, 3])
        with self.assertRaises(TypeError):
            np.array([1]).astype(np.int32, casting="safe")

    def test_compiled_code_takes_them_as_indices(self):
        table = pd.DataFrame({"a": [1, 2], "b": [4, 8], "c": [5, 9]})
        self.assertEqual(table.diff(axis=1)["b"].tolist(), [3, 6])
        self.assertEqual(pd.crosstab(table.a, [table.b, table.c]).values.tolist(), [[1, 0], [0, 1]])
        table["d"] = ["x", "y"]
        self.assertEqual(pd.concat([table, table])["d"].tolist(), ["x", "y", "x", "y"])
        self.assertEqual(make_classification(10, random_state=0)[1].sum(), 5)
        order = reverse_cuthill_mckee(csr_array([[0, 1], [1, 0]]))
        self.assertEqual(sorted(order), [0, 1])

    def test_counts_and_ranks_do_not_overflow(self):
        zeros = np.zeros(100_000, int)
        counts = [np.bincount(zeros), np.unique(zeros, return_counts=True)[1]]
        for each in [*counts, np.histogram(zeros, 1)[0], np.where(zeros == 0)[0][-1:] + 1]:
            self.assertEqual((each * each).tolist(), [10**10])
        self.assertEqual(np.unique(np.ones(2, "i4")).dtype, np.int32)
        self.assertIs(pickle.loads(pickle.dumps(np.argsort)), np.argsort)

    def test_a_seed_gives_linuxs_numbers(self):
        np.random.seed(0)
        self.assertEqual(repr(np.random.randint(0, 100, 5)), "array([44, 47, 64, 67, 67])")
        self.assertEqual(repr(np.random.randint(10)), "7")
        self.assertEqual(repr(np.random.choice(5, 3)), "array([1, 3, 2])")
        self.assertEqual(repr(np.random.permutation(4)), "array([1, 3, 2, 0])")
        self.assertEqual(repr(np.random.binomial([3, 4], 0.5)), "array([3, 2])")
        self.assertEqual(np.random.RandomState(1).randint(2**40), 163_196_666_091)


class Tables(unittest.TestCase):
    def test_files_come_back_as_they_were_written(self):
        table = pd.DataFrame({"count": [1, 2], "price": [0.5, None], "city": ["Köln", "Oslo"]})
        for name in ("a.csv", "a.csv.gz", "a.csv.xz"):
            table.to_csv(name, index=False)
            pd.testing.assert_frame_equal(pd.read_csv(name), table)
        table.to_excel("a.xlsx", index=False)
        pd.testing.assert_frame_equal(pd.read_excel("a.xlsx"), table)
        table.to_xml("a.xml", index=False)
        self.assertEqual(etree.parse("a.xml").xpath("//city/text()"), ["Köln", "Oslo"])
        database = sqlite3.connect("a.db")
        table.to_sql("sales", database, index=False)
        pd.testing.assert_frame_equal(pd.read_sql("SELECT * FROM sales", database), table)
        database.close()
        with self.assertRaisesRegex(OSError, "non-existent directory"):
            table.to_csv("missing/a.csv")

    def test_local_time_is_the_callers(self):
        self.assertEqual(str(pd.Timestamp.fromtimestamp(1_720_000_000)), "2024-07-03 11:46:40")

    def test_a_warning_names_the_programs_line(self):
        with warnings.catch_warnings(record=True, action="always") as caught:
            pd.to_datetime(["31/12/2020"])
        self.assertEqual([each.filename for each in caught], [__file__])

    def test_it_can_be_mocked(self):
        with patch("pandas.read_csv", return_value=7), patch("numpy.random.randint"):
            self.assertEqual(pd.read_csv("nowhere.csv"), 7)

    def test_versions_are_known(self):
        self.assertEqual(importlib.metadata.version("pandas"), pd.__version__)

    def test_recursion_through_c_goes_deep(self):
        depth = functools.cache(lambda n: n and depth(n - 1) + 1)
        self.assertEqual(depth(450), 450)


class Pictures(unittest.TestCase):
    def test_a_plot_is_saved_and_shown_in_silence(self):
        plt.plot([1, 2], [3, 4], color="red")
        plt.title("Größe $x^2$")
        plt.savefig("a.png")
        plt.savefig("a.svg")
        with warnings.catch_warnings(action="error"):
            plt.show()
        self.assertTrue((np.asarray(Image.open("a.png")) == (255, 0, 0, 255)).all(axis=2).any())
        self.assertIn("Größe", Path("a.svg").read_text())

    def test_png_keeps_every_pixel(self):
        random = np.random.default_rng(0)
        sizes = ((1, 1), (1, 3000), (701, 397), (8192, 9), (8193, 2))
        for mode, size in itertools.product(("1", "L", "LA", "P", "RGB", "RGBA", "I;16"), sizes):
            noise = Image.frombytes(mode, size, random.bytes(4 * size[0] * size[1]))
            if mode == "P":
                noise.putpalette(random.bytes(768))
            with self.subTest(mode=mode, size=size):
                read = Image.open(io.BytesIO(data := saved(noise, "PNG")))
                self.assertEqual((read.mode, read.tobytes()), (mode, noise.tobytes()))
                Image.open(io.BytesIO(data)).verify()

    def test_png_keeps_its_settings_and_frames(self):
        picture = gradient(size=(300, 200))
        usual = saved(picture, "PNG", dpi=(254, 254))
        self.assertEqual(Image.open(io.BytesIO(usual)).info["dpi"], (254, 254))
        self.assertLess(len(usual), 1.2 * len(saved(picture, "PNG", compress_level=6)))
        self.assertGreater(len(saved(picture, "PNG", compress_level=0)), 300 * 200 * 3)

        second = picture.copy()
        second.paste("red", (10, 20, 50, 60))
        film = Image.open(io.BytesIO(saved(picture, "PNG", save_all=True, append_images=[second])))
        film.seek(1)
        self.assertEqual(film.tobytes(), second.tobytes())

    def test_jpeg_keeps_the_picture(self):
        for mode in ("L", "RGB", "CMYK"):
            for options in ({}, {"progressive": True}, {"optimize": True}, {"quality": "web_high"}):
                with self.subTest(mode=mode, **options):
                    read = Image.open(io.BytesIO(saved(gradient(mode), **options)))
                    self.assertEqual((read.format, read.mode), ("JPEG", mode))
                    self.assertLess(distance(read, gradient(mode)), 3)
        self.assertLess(len(saved(gradient(), quality=10)), len(saved(gradient(), quality=95)))

    def test_jpeg_keeps_its_metadata(self):
        exif = Image.Exif()
        exif[0x0112] = 6
        data = saved(gradient(), exif=exif, dpi=(300, 150), comment="hi", icc_profile=b"colours")
        read = Image.open(io.BytesIO(data))
        self.assertEqual(read.getexif()[0x0112], 6)
        about = [read.info[name] for name in ("dpi", "comment", "icc_profile")]
        self.assertEqual(about, [(300, 150), b"hi", b"colours"])

    def test_a_thumbnail_is_decoded_small(self):
        read = Image.open(io.BytesIO(saved(gradient(size=(803, 601)))))
        read.thumbnail((40, 40))
        self.assertLess(distance(read, gradient(size=(40, 30))), 4)

    def test_pictures_become_a_pdf(self):
        gradient().save("a.pdf")
        gradient("L").save("a.pdf", append=True)
        self.assertEqual(Path("a.pdf").read_bytes().count(b"/DCTDecode"), 2)

    def test_half_a_jpeg_is_an_error(self):
        half = saved(gradient(size=(200, 200)))[:1500]
        with self.assertRaisesRegex(OSError, "truncated"):
            Image.open(io.BytesIO(half)).load()
        with patch.object(ImageFile, "LOAD_TRUNCATED_IMAGES", True):
            self.assertEqual(np.asarray(Image.open(io.BytesIO(half))).shape, (200, 200, 3))

    def test_noise_fits_a_jpeg_file_of_any_shape(self):
        for shape in ((1, 1), (3000, 1), (200, 200)):
            noise = np.random.default_rng(0).integers(0, 2, (*shape, 3), "u1") * 255
            file = saved(Image.fromarray(noise), quality=100, subsampling=0)
            self.assertLess(distance(Image.open(io.BytesIO(file)), noise), 2)

    def test_text_is_drawn_in_a_truetype_font(self):
        path = plt.matplotlib.font_manager.findfont("DejaVu Sans")
        font = ImageFont.truetype(path, 30, layout_engine=ImageFont.Layout.BASIC)
        draw = ImageDraw.Draw(image := Image.new("L", (200, 80)))
        draw.text((100, 40), "Hyg", 255, font, anchor="mm")
        self.assertEqual(font.getbbox("Hyg"), (0, 6, 60, 34))
        self.assertEqual(image.getbbox(), (72, 28, 128, 56))
        self.assertEqual(ImageFont.load_default(20).size, 20)
        with self.assertRaises(OSError):
            ImageFont.truetype("no such font.ttf", 30)


if __name__ == "__main__":
    unittest.main()
