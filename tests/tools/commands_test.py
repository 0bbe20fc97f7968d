import json
import os
import struct
import subprocess
import unittest
import zlib

import numpy as np
from command_line import CommandLineTestCase, parse_model
from onnx import numpy_helper

CHAIN_MODEL = "g (float[batch,2] x) => (float[batch,2] y) { [first] a = Neg(x)  [second] b = Relu(a)  [third] y = Add(b, x) }"
IDENTITY_MODEL = "g (x) => (y) { y = Identity(x) }"
X = np.float32([[-2, 4]])


class Usage(CommandLineTestCase):
    def test_usage_errors_exit_with_2(self):
        for line in ["", "fly", "run", "run m --input x", "run m --format csv", "run m --threads -1", "test",
                     "test f --rtol nan", "bench m --seconds -1", "bench m --shape x=1,,2", "bench m --shape x=9..8",
                     "run m --image-scale 1/0", "run m --image-size 5", "run m --image-size 0x5",
                     "run m --format pb"]:
            with self.subTest(line):
                self.assertTrue(self.run_cli(*line.split(), exit_code=2).stderr)

    def test_help_has_examples(self):
        for command in ["inspect", "run", "test", "bench", "diff"]:
            self.assertIn(f"Examples:\nonnxhl {command} ", self.run_cli(command, "--help").stdout)


class Inspect(CommandLineTestCase):
    def test_reports_inputs_operators_and_opsets(self):
        report = self.run_cli_json("inspect", self.get_model_path(CHAIN_MODEL))
        self.assertEqual(report["inputs"][0]["shape"], ["batch", 2])
        self.assertEqual(report["operators"], {"Add": 1, "Neg": 1, "Relu": 1})
        self.assertEqual((report["opsets"]["ai.onnx"], report["runnable"]), (25, True))

    def test_shapes_of_each_node(self):
        steps = self.run_cli_json("inspect", self.get_model_path(CHAIN_MODEL), "--shape", "x=5,2")["steps"]
        self.assertEqual([step["node"] for step in steps], ["first", "second", "third"])
        self.assertIn("float32[5,2]", steps[2]["operands"])

    def test_views_and_shape_arithmetic_are_listed_too(self):
        model = self.get_model_path("g (float[2,3] x) => (y) { t = Transpose(x)  s = Shape(t)  y = Relu(t)  z = Expand(y, s) }")
        steps = {step["op_type"]: step["operands"] for step in self.run_cli_json("inspect", model, "--shape", "x=2,3")["steps"]}
        self.assertEqual((steps["Transpose"], steps["Shape"]), ("-> float32[3,2]", "-> int64[2]"))
        self.assertEqual(steps["Relu"], "float32[3,2] -> float32[3,2]")

    def test_an_invalid_shape_option_is_not_reported_as_a_model_error(self):
        result = self.run_cli("inspect", self.get_model_path(CHAIN_MODEL), "--shape", "typo=3", exit_code=1)
        self.assertIn("no input 'typo'", result.stderr)
        self.assertNotIn("cannot run", result.stdout)

    def test_a_model_that_cannot_run(self):
        result = self.run_cli("inspect", self.get_model_path("g (float[2] x) => (y) { a = Odd(x)  y = local.Even(a) }"), exit_code=1)
        self.assertIn("float32[2]", result.stdout)
        self.assertRegex(result.stderr, r"(?s)Odd.*local\.Even")


class Run(CommandLineTestCase):
    def test_intermediate_values_follow_the_outputs(self):
        self.assertEqual([y.tolist() for y in self.run_model(CHAIN_MODEL, "--output", "a", x=X)], [[[0, 4]], [[2, -4]]])

    def test_a_file_without_a_name_binds_by_position_and_can_be_replaced(self):
        directory = self.write_file("in/input_0.pb", X).parent
        self.assert_array_equal(self.run_model(IDENTITY_MODEL, "--input-dir", directory)[0], X)
        self.assert_array_equal(self.run_model(IDENTITY_MODEL, "--input-dir", directory, x=-X)[0], -X)

    def test_options_that_would_have_no_effect_are_rejected(self):
        array = f"x={self.write_file('x.npy', X)}"
        for option in ["--image-scale=1/255", "--image-mean=1", "--image-std=2", "--image-size=2x1", "--image-channels=bgr"]:
            self.assert_rejected(option.split("=")[0] + " applies only", IDENTITY_MODEL, "--input", array, option)
        self.assert_rejected("no input_K.pb", IDENTITY_MODEL, "--input", array, "--input-dir", self.directory)
        directory = self.write_file("in/input_0.pb", X).parent
        self.assert_rejected("given twice", IDENTITY_MODEL, "--input-dir", directory, "--input", array, "--input", array)
        for options in [["--input", array], ["--shape", "x=3,2"]]:
            self.assertIn("already has", self.run_cli("bench", self.get_model_path(CHAIN_MODEL), *options, "--shape", "x=1,2", exit_code=1).stderr)

    def test_a_summary_of_nan(self):
        nans = self.write_file("x.npy", np.full(9, np.nan, np.float32))
        self.assertIn("all 9 are NaN", self.run_cli("run", self.get_model_path(IDENTITY_MODEL), "--input", f"x={nans}").stdout)

    def test_a_full_disk_is_an_error(self):
        with open("/dev/full", "w") as full:
            command = [os.environ["ONNXHL"], "inspect", self.get_model_path(CHAIN_MODEL)]
            self.assertEqual(subprocess.run(command, stdout=full, stderr=subprocess.DEVNULL).returncode, 1)

    def test_an_unknown_input_lists_the_declared_inputs(self):
        self.assert_rejected("'x'", CHAIN_MODEL, "--input", f"typo={self.write_file('x.npy', X)}")

    def test_names_become_neither_paths_nor_terminal_escapes(self):
        model = parse_model("g () => (w) <float w = {1}> {}")
        model.graph.output[0].name = model.graph.initializer[0].name = "../\x1b[2J\x9b"
        path = self.get_model_path(model)
        for arguments in [["inspect"], ["inspect", "--json"], ["run", "--output-dir", self.directory / "out"]]:
            self.assertNotRegex(self.run_cli(*arguments, path).stdout, "[\x1b\x9b]")
        self.assertEqual({file.name for file in self.directory.rglob("*")}, {"model.onnx", "out", "output_0.npy"})


class Test(CommandLineTestCase):
    def is_case_passing(self, actual, expected, *options):
        self.write_file("case/model.onnx", IDENTITY_MODEL)
        self.write_file("case/test_data_set_0/input_0.pb", actual)
        self.write_file("case/test_data_set_0/output_0.pb", expected)
        try:
            return self.run_cli("test", self.directory, *options).stdout == "1 passed, 0 failed\n"
        except AssertionError:
            self.assertEqual(self.run_cli("test", self.directory, *options, exit_code=1).stdout, "0 passed, 1 failed\n")
            return False

    def test_comparison_rules(self):
        f32 = np.float32
        table = np.tile(f32([1000, 0]), (1000, 1))
        for should_pass, actual, expected, *options in [
            (True, f32([1000.9, np.nan, np.inf]), f32([1000, -np.nan, np.inf])),
            (False, f32([1001.1]), f32([1000])),
            (True, f32([1001.1]), f32([1000]), "--rtol", 0.01),
            (False, f32([np.nan]), f32([1])),
            (False, f32([1]), f32([np.inf])),
            (False, f32([1]), f32([[1]])),
            (False, f32([1]), np.float64([1])),
            (False, np.int64([2**60 + 1]), np.int64([2**60]), "--atol", 5),
            (False, np.complex64([1j]), np.complex64([2j])),
            (False, np.array(["a"], object), np.array(["b"], object)),
            (True, table[:999] + f32(0.5), table[:999], "--scale", 1e-3),
            (False, table + f32(0.5), table, "--scale", 1e-3),
        ]:
            with self.subTest(actual=actual[:3], expected=expected[:3]):
                self.assertEqual(self.is_case_passing(actual, expected, *options), should_pass)

    def test_tolerance_files_override_the_options(self):
        for name, content in [("scale.txt", b"0.2\n"), ("data.json", b'{"rtol": 0.2}')]:
            file = self.write_file(f"case/{name}", content)
            self.assertTrue(self.is_case_passing(X * np.float32(1.1), X, "--scale", 1e-4))
            file.unlink()

    def test_every_data_set_is_checked(self):
        self.write_file("case/test_data_set_1/input_0.pb", X)
        self.assertFalse(self.is_case_passing(X, X))

    def test_expected_failures_must_fail(self):
        names = self.write_file("names.txt", b"# a comment\ncase  because\n")
        self.assertFalse(self.is_case_passing(X, X, "--expected-failures", names))
        self.write_file("case/test_data_set_0/output_0.pb", -X)
        self.assertEqual(self.run_cli_json("test", self.directory, "--expected-failures", names)["expected_failures"], 1)

    def test_every_output_needs_a_file(self):
        self.write_file("model.onnx", "g (x) => (y, z) { y = Identity(x) z = Neg(x) }")
        for name in ["input_0.pb", "output_0.pb"]:
            self.write_file(f"test_data_set_0/{name}", X)
        self.assertIn("1 output files for 2", self.run_cli("test", self.directory, exit_code=1).stderr)

    def test_no_case_is_an_error(self):
        self.assertIn("no model.onnx", self.run_cli("test", self.directory, exit_code=1).stderr)


class Bench(CommandLineTestCase):
    def test_metrics_profile_and_trace(self):
        trace = self.directory / "trace.json"
        metrics = self.run_cli_json("bench", self.get_model_path(CHAIN_MODEL), "--seconds", 0.02, "--profile", "--no-optimize", "--trace", trace)
        self.assertTrue(0 < metrics["min_ms"] <= metrics["median_ms"])
        self.assertTrue(all(metrics[key] > 0 for key in ["load_ms", "first_run_ms", "peak_rss_mb"]))
        self.assertEqual({total["op_type"] for total in metrics["profile"]["operators"]}, {"Neg", "Relu", "Add"})
        self.assertEqual([event["name"] for event in json.loads(trace.read_text())["traceEvents"]], ["Neg", "Relu", "Add"])

    def test_an_image_with_only_dynamic_axes_is_rgb(self):
        model = self.get_model_path("g (float[n,c,h,w] x) => (y) { y = Relu(x) }")
        self.assertIn("[1,3,256,256]", self.run_cli_json("bench", model, "--seconds", 0.01)["inputs"][0])

    def test_ranges_change_on_each_call_and_named_dimensions_follow(self):
        model = self.get_model_path("g (int64[n] a, int64[n] b) => (y) <int64[2] s = {2, -1}> { c = Add(a, b)  y = Reshape(c, s) }")
        self.assertIn("'b' int64[6]", self.run_cli("bench", model, "--seconds", 0, "--shape", "a=6").stdout)
        self.assertRegex(self.run_cli("bench", model, "--seconds", 0, "--shape", "a=5..6", exit_code=1).stderr, r"(?s)int64\[5\].*made up")

    def test_a_range_applies_to_a_sequence_input(self):
        model = self.get_model_path("""g (seq(float[n]) s) => (y) <int64 i = {0}, int64[2] r = {2, -1}> {
            t = SequenceAt(s, i)  y = Reshape(t, r) }""")
        self.assertIn("float32[5]", self.run_cli("bench", model, "--seconds", 0, "--shape", "s=5..6", exit_code=1).stderr)


class Diff(CommandLineTestCase):
    def test_every_reference_is_compared_or_rejected(self):
        arguments = ["diff", self.get_model_path(CHAIN_MODEL), self.directory / "ref", "--input", f"x={self.write_file('x.npy', X)}"]
        self.write_file("ref/output_0.npy", np.float32([[0, 4]]))
        self.write_file("ref/input_0.pb", X)
        self.assertEqual(self.run_cli_json(*arguments), {"compared": 2, "departures": []})
        for name, message in [("typo.npy", "'typo', which is not a value"), ("y.npy", "second reference for 'y'")]:
            file = self.write_file(f"ref/{name}", X)
            self.assertIn(message, self.run_cli(*arguments, exit_code=1).stderr)
            file.unlink()
        self.write_file("ref/input_0.pb", -X)
        self.assertEqual([(first["node"], first["value"]) for first in self.run_cli_json(*arguments, exit_code=1)["departures"]], [(None, "x")])
        self.assertIn("the input or initializer 'x'", self.run_cli(*arguments, exit_code=1).stdout)

    def test_the_first_mismatch_is_reported(self):
        arguments = ["diff", self.get_model_path(CHAIN_MODEL), self.directory / "ref", "--input", f"x={self.write_file('x.npy', X)}"]
        self.write_file("ref/a.npy", -X)
        self.assertEqual(self.run_cli_json(*arguments), {"compared": 1, "departures": []})
        for file, name in enumerate("yb"):
            self.write_file(f"ref/{file}.pb", numpy_helper.from_array(np.float32([[2, 3]]), name))
        first = self.run_cli_json(*arguments, exit_code=1)["departures"][0]
        self.assertEqual((first["node"], first["largest_error"]), ("second", 3))


def make_png_chunk(body):
    return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))


def make_png(pixels, *chunks, palette=False):
    """Returns a PNG file of `pixels`, which are uint8 or big-endian uint16 with 1 to 4 channels."""
    height, width, channels = pixels.shape
    color_type = 3 if palette else [0, 4, 2, 6][channels - 1]
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8 * pixels.itemsize, color_type, 0, 0, 0)
    rows = b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(make_png_chunk, [header, *chunks, rows, b"IEND"]))


def make_jpeg(channels=1, exif=None):
    """Returns a JPEG file of 8x4 pixels, with one block per channel. All coefficients are zero, so every sample is 128."""
    table = b"\x01" + bytes(16)
    component_ids = range(1, channels + 1)
    segments = [(0xE1, b"Exif\0\0" + exif)] if exif else []
    segments += [(0xDB, b"\0" + b"\1" * 64),
                 (0xC0, bytes([8, 0, 4, 0, 8, channels]) + b"".join(bytes([number, 0x11, 0]) for number in component_ids)),
                 (0xC4, b"\0" + table), (0xC4, b"\x10" + table),
                 (0xDA, bytes([channels]) + b"".join(bytes([number, 0]) for number in component_ids) + b"\0\x3f\0")]
    body = b"".join(struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data for marker, data in segments)
    return b"\xff\xd8" + body + bytes([0xFF >> 2 * channels]) + b"\xff\xd9"


def make_exif(orientation, order=">"):
    return {">": b"MM", "<": b"II"}[order] + struct.pack(order + "HIHHHIHHI", 42, 8, 1, 0x112, 3, 1, orientation, 0, 0)


@unittest.skipUnless(os.environ.get("WITH_IMAGES"), "built without libpng and libjpeg-turbo")
class Images(CommandLineTestCase):
    PIXELS = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)

    def convert_image(self, declaration, image, *options):
        return self.run_model(IDENTITY_MODEL.replace("(x) =>", f"({declaration} x) =>"), *options, x=image)[0]

    def decode_rgb(self, image):
        return self.convert_image("uint8[h,w,3]", image)

    def test_layouts_and_normalisation(self):
        self.assert_array_equal(self.convert_image("uint8[n,h,w,3]", make_png(self.PIXELS)), self.PIXELS[None])
        self.assert_array_equal(self.convert_image("uint8[n,c,h,w]", make_png(self.PIXELS)), self.PIXELS.transpose(2, 0, 1)[None])
        options = ["--image-channels", "bgr", "--image-scale", "1/2", "--image-mean", "1,2,3", "--image-std", 4]
        expected = np.float32((self.PIXELS[..., ::-1] / 2 - [1, 2, 3]) / 4).transpose(2, 0, 1)
        self.assert_array_equal(self.convert_image("float[3,2,4]", make_png(self.PIXELS), *options), expected)

    def test_sizes(self):
        expected = np.full((1, 1, 3, 5), 128, np.float32)
        self.assert_array_equal(self.convert_image("float[1,1,3,5]", make_jpeg()), expected)
        self.assert_array_equal(self.convert_image("float[1,1,h,w]", make_jpeg(), "--image-size", "5x3"), expected)

    def test_every_exif_orientation_is_applied(self):
        p = self.PIXELS
        oriented = [p, p[:, ::-1], p[::-1, ::-1], p[::-1], p.swapaxes(0, 1), np.rot90(p, -1), np.rot90(p)[:, ::-1], np.rot90(p)]
        for orientation, expected in enumerate(oriented, 1):
            self.assert_array_equal(self.decode_rgb(make_png(p, b"eXIf" + make_exif(orientation))), expected)
        for data, shape in [(make_exif(6, "<"), (8, 4, 3)), (make_exif(6)[:12], (4, 8, 3)), (make_exif(9), (4, 8, 3))]:
            self.assertEqual(self.decode_rgb(make_jpeg(exif=data)).shape, shape)

    def test_the_orientation_is_found_wherever_it_is_stored(self):
        def make_app1(data):
            return b"\xff\xe1" + struct.pack(">H", len(data) + 2) + data

        rotated = make_app1(b"Exif\0\0" + make_exif(6))
        as_long = make_app1(b"Exif\0\0MM" + struct.pack(">HIHHHIII", 42, 8, 1, 0x112, 4, 1, 6, 0))
        xmp = make_app1(b"http://ns.adobe.com/xap/1.0/\0\xff\xda")
        for segments in [b"\xff" + rotated, b"\xff\xff" + xmp + b"\xff" + rotated, xmp + b"\0\0" + rotated,
                         make_app1(b"Exif\0\0MM") + rotated, b"\xff\x01" + rotated, as_long]:
            with self.subTest(segments):
                self.assertEqual(self.decode_rgb(make_jpeg()[:2] + segments + make_jpeg()[2:]).shape, (8, 4, 3))
        profile = b"\nexif\n      32\n" + (b"Exif\0\0" + make_exif(6)).hex("\n", 12).encode() + b"\n"
        plain = make_png(self.PIXELS)
        for image in [make_png(self.PIXELS, b"zTXtRaw profile type exif\0\0" + zlib.compress(profile)),
                      plain[:-12] + make_png_chunk(b"eXIf" + make_exif(6)) + plain[-12:]]:
            self.assert_array_equal(self.decode_rgb(image), np.rot90(self.PIXELS, -1))

    def test_16_bit_samples_keep_their_low_byte(self):
        colour = np.uint16([[[1, 258, 65534], [40000, 0, 65535]]])
        grey = colour[..., :1]
        for pixels in [colour, grey]:
            image = make_png(pixels.astype(">u2"))
            axes = f"[h,w,{pixels.shape[2]}]"
            self.assert_array_equal(self.convert_image("uint16" + axes, image), pixels)
            self.assert_array_equal(self.convert_image("float" + axes, image), np.float32(pixels / 257))
            self.assert_array_equal(self.convert_image("uint8" + axes, image), np.uint8(np.round(pixels / 257)))
        self.assert_array_equal(self.convert_image("uint16[3,3]", make_png(np.full((2, 2, 1), 1001, ">u2"))), np.full((3, 3), 1001, np.uint16))
        self.assert_array_equal(self.convert_image("uint16[h,w]", make_png(np.array([[[5005, 13107]]], ">u2"))), np.uint16([[1001]]))
        self.assert_array_equal(self.convert_image("uint16[h,w,3]", make_png(colour.astype(">u2"), b"eXIf" + make_exif(2))), colour[:, ::-1])

    def test_a_normalisation_must_fit_an_integer_input(self):
        image = f"x={self.write_file('photo', make_png(self.PIXELS))}"
        for dtype, *options in [("uint8", "--image-scale=1/255"), ("int32", "--image-std=58"), ("uint8", "--image-mean=128"), ("int8",)]:
            self.assert_rejected("cannot represent", IDENTITY_MODEL.replace("(x) =>", f"({dtype}[h,w,3] x) =>"), "--input", image, *options)
        self.assert_array_equal(self.convert_image("int8[h,w,3]", make_png(self.PIXELS), "--image-mean=128"), np.int8(np.int16(self.PIXELS) - 128))

    def test_pixel_formats(self):
        u8 = np.uint8
        for image, expected in [
            (make_png(u8([[[7]]])), [7, 7, 7]),
            (make_png(np.array([[[0x8080, 0, 0xFFFF]]], ">u2")), [128, 0, 255]),
            (make_png(u8([[[200, 100, 0, 51]]])), [40, 20, 0]),
            (make_png(u8([[[1]]]), b"PLTE\0\0\0\5\6\7", palette=True), [5, 6, 7]),
            (make_png(u8([[[1]]]), b"PLTE\0\0\0\5\12\17", b"tRNS\0\x33", palette=True), [1, 2, 3]),
            (make_png(u8([[[200, 51]]])), [40, 40, 40]),
            (make_png(u8([[[9, 90, 200]]]), b"gAMA" + struct.pack(">I", 100000)), [9, 90, 200]),
            (make_jpeg(channels=4), [64, 64, 64]),
            (make_jpeg().replace(b"\xff\xda", b"\0\0\xff\xda"), [128, 128, 128]),
        ]:
            self.assertEqual(self.decode_rgb(image)[0, 0].tolist(), expected)
        self.assert_array_equal(self.convert_image("uint8[h,w]", make_png(255 * np.eye(3, dtype=u8)[None])), u8([[76, 150, 29]]))

    def test_invalid_inputs_are_rejected(self):
        image = IDENTITY_MODEL.replace("(x) =>", "(uint8[h,4,3] x) =>")
        for expected_message, model, name, content, *options in [
            ("corrupt", image, "x", make_png(self.PIXELS)[:50]),
            ("corrupt", image, "x", make_jpeg()[:90]),
            ("corrupt", image, "x", make_jpeg()[:-3]),
            ("not declared as an image", IDENTITY_MODEL, "x", make_jpeg()),
            ("its inputs are: 'x'", image, "typo", make_jpeg()),
            ("--image-size is 5x5, but the input's shape requires 4x5", image, "x", make_jpeg(), "--image-size", "5x5"),
        ]:
            self.assert_rejected(expected_message, model, "--input", f"{name}={self.write_file('photo', content)}", *options)


unittest.main()
