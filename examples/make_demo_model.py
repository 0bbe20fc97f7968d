"""Writes the demo as a backend-test case: model.onnx, an input frame, and the output that onnx.reference computes.

The model letterboxes a uint8 BGR frame of any size, and concatenates it with a copy with a cross in the middle.
usage: make_demo_model.py OUTPUT_DIRECTORY
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx.numpy_helper import from_array
from onnx.reference import ReferenceEvaluator

MODEL = """
<ir_version: 10, opset_import: ["" : 21], producer_name: "onnxhl demo">
demo (uint8[1, height, width, 3] frame) => (uint8[64, 128, 3] picture)
<int64[4] size = {1, 36, 64, 3}, int64[8] bars = {0, 14, 0, 0, 0, 14, 0, 0}, uint8 grey = {114},
 int64[3] reversed = {2, 1, 0}, int64[3] unbatched = {64, -1, 3}>
{
    small = Resize <mode = "nearest"> (frame, "", "", size)
    boxed = Pad (small, bars, grey)
    rgb = Gather <axis = 3> (boxed, reversed)
    marked = ScatterND (rgb, cross, white)
    both = Concat <axis = 2> (rgb, marked)
    picture = Reshape (both, unbatched)
}
"""


def make_model():
    model = onnx.parser.parse_model(MODEL)
    cross = sorted({point for i in range(28, 37) for point in [(0, 32, i), (0, i, 32)]})
    model.graph.initializer.append(from_array(np.array(cross, np.int64), "cross"))
    model.graph.initializer.append(from_array(np.full((len(cross), 3), 255, np.uint8), "white"))
    onnx.checker.check_model(model, full_check=True)
    return model


def main(output_directory):
    model = make_model()
    rows, columns = np.mgrid[:108, :192]
    frame = np.stack([rows * 2, columns, rows ^ columns], axis=-1)[None].astype(np.uint8)
    (picture,) = ReferenceEvaluator(model).run(None, {"frame": frame})

    data_set = output_directory / "test_data_set_0"
    data_set.mkdir(parents=True, exist_ok=True)
    onnx.save(model, output_directory / "model.onnx")
    onnx.save_tensor(from_array(frame, "frame"), data_set / "input_0.pb")
    onnx.save_tensor(from_array(picture, "picture"), data_set / "output_0.pb")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
