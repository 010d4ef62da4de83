"""The installed package, beside the program that came with it. Neither needs ROCm here."""

import json
import pickle
import subprocess
import tempfile
import unittest
import warnings
from pathlib import Path
from typing import Any

import wavetap

FOLDER = tempfile.TemporaryDirectory()
DEMO = Path(FOLDER.name, "demo.wavetap")


def program(*arguments: object) -> str:
    command = [wavetap.PROGRAM, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def program_json(*arguments: object) -> Any:  # noqa: ANN401
    return json.loads(program(*arguments, "--format", "json"))


def setUpModule() -> None:
    program("demo", "-o", DEMO)


def tearDownModule() -> None:
    FOLDER.cleanup()


class Reading(unittest.TestCase):
    def test_every_view_equals_the_command_lines(self) -> None:
        result = wavetap.read(DEMO)
        self.assertIn("loops", wavetap.VIEWS)
        for view in wavetap.VIEWS:
            with self.subTest(view), warnings.catch_warnings():
                warnings.simplefilter("ignore", wavetap.IncompleteWarning)
                self.assertEqual(result.view(view), program_json("report", DEMO, "--view", view))
        loops = program("report", DEMO, "--view", "loops", "--format", "csv")
        self.assertEqual(result.csv("loops"), loops)

    def test_a_result_shows_as_its_summary_and_its_text_stays_text(self) -> None:
        result = wavetap.read(DEMO)
        self.assertIn("matmul", repr(result))
        self.assertTrue(repr(result).endswith("Status: complete\n"))
        with self.assertWarnsRegex(wavetap.IncompleteWarning, "empty: nothing matches"):
            page = wavetap.read(DEMO, kernel="<b>")._repr_html_()
        self.assertEqual(page.count("<"), 2)

    def test_a_diff_is_the_command_lines_json(self) -> None:
        compared = wavetap.diff(DEMO, wavetap.read(DEMO), fail_above=1)
        self.assertEqual(compared, program_json("diff", DEMO, DEMO, "--fail-above", 1))
        self.assertEqual(repr(compared), program("diff", DEMO, DEMO))
        self.assertEqual(pickle.loads(pickle.dumps(compared)), compared)

    def test_the_page_of_a_diff_is_the_command_lines(self) -> None:
        ours, theirs = Path(FOLDER.name, "ours.html"), Path(FOLDER.name, "theirs.html")
        wavetap.diff(DEMO, DEMO).export(ours)
        program("diff", DEMO, DEMO, "-o", theirs)
        # Each page names a setting as its own interface spells it.
        expected = theirs.read_bytes().replace(b"`--times`", b"`times`")
        self.assertEqual(ours.read_bytes(), expected)

    def test_what_is_exported_or_saved_reads_back_equal(self) -> None:
        original = wavetap.read(DEMO)
        folder, copy = Path(FOLDER.name, "att"), Path(FOLDER.name, "copy.wavetap")
        wavetap.export(DEMO, folder, to="att", with_paths=True)
        original.save(copy)
        for path in (folder, copy):
            self.assertEqual(wavetap.read(path).csv("instructions"), original.csv("instructions"))

    def test_bad_input_raises_an_error_that_names_the_cause(self) -> None:
        with self.assertRaisesRegex(wavetap.Error, "cannot open absent"):
            wavetap.read("absent")
        with self.assertRaisesRegex(wavetap.Error, "not a wavetap capture"):
            wavetap.read(__file__).view()
        with self.assertRaisesRegex(wavetap.Error, "the views are"):
            wavetap.read(DEMO).view("loop")
        with self.assertRaisesRegex(wavetap.Error, "one of att"):
            wavetap.export(DEMO, Path(FOLDER.name, "out"))
        with self.assertRaisesRegex(wavetap.Error, "buffer_size"):
            wavetap.profile(buffer_size="lots").__enter__()
