"""Operators that move, select or resample elements."""

import math

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from node_case import cast_to_type, case_generator

# For these dtypes, onnx.reference pads with "0" and NaN.
WITHOUT_ZERO = (TensorProto.STRING, TensorProto.FLOAT8E8M0)
COMPLEX = (TensorProto.COMPLEX64, TensorProto.COMPLEX128)


@case_generator("NonZero Shape Size Transpose")
def generate_shape_query(c):
    shape = c.draw_shape(1 if c.op == "NonZero" else 0, 5)
    min_value = -6 if c.is_float32() else -len(shape)
    c.set_operands(
        c.draw_tensor(shape),
        start=c.choose_or_omit(c.next_int(min_value, 6)),
        end=c.choose_or_omit(c.next_int(min_value, 6)),
    )
    c.set_operands(perm=c.choose_or_omit(c.numpy_rng.permutation(len(shape))) if shape else None)


@case_generator("Constant", is_compared=False)
def generate_constant(c):
    value = numpy_helper.from_array(cast_to_type([1, 0], c.get_output_type()))
    indices = numpy_helper.from_array(np.array([0, 2]))
    forms = dict(value_float=1, value_floats=[1], value_int=1, value_ints=[1], value_string="a", value_strings=["a"])
    forms["sparse_value"] = helper.make_sparse_tensor(value, indices, [3])
    name = c.choose_one("value", c.random.choice(sorted(c.schema.attributes)))
    c.set_operands(**{name: forms.get(name, value)})


@case_generator("ConstantOfShape")
def generate_constant_of_shape(c):
    c.set_operands(c.draw_shape(), value=numpy_helper.from_array(cast_to_type([1], c.get_output_type())))


@case_generator("EyeLike")
def generate_eye_like(c):
    c.set_operands(c.draw_tensor(c.draw_shape(2, 2)), dtype=c.get_output_type(), k=c.next_int(-3, 3))


@case_generator("Range")
def generate_range(c):
    step = c.choose_one(1, 2, -1, -3, 0.5 if c.is_float() else 5)
    c.set_operands(c.draw_tensor([], -9, 9), c.draw_tensor([], -9, 9), step)


@case_generator("Reshape")
def generate_reshape(c):
    shape = c.draw_shape(1, allow_empty=False)
    cut = c.next_int(0, len(shape))
    target = c.choose_one(shape[::-1], [math.prod(shape[cut:]), -1], [0, -1], [1, *shape])
    c.set_operands(c.draw_tensor(shape), shape=target, allowzero=0 if 0 in target else c.next_int(0, 1))


@case_generator("Flatten")
def generate_flatten(c):
    shape = c.draw_shape(1)
    c.set_operands(c.draw_tensor(shape), axis=c.choose_one(c.draw_axis(len(shape)), len(shape)))


@case_generator("Squeeze Unsqueeze")
def generate_squeeze(c):
    shape = c.draw_shape(1, 5)
    axes = c.draw_axes(len(shape))
    for axis in axes:
        shape[axis] = 1
    values = c.draw_tensor(shape)
    c.set_operands(
        values if c.op == "Squeeze" else values.squeeze(tuple(axes)),
        axes=c.choose_or_omit(axes) if c.op == "Squeeze" else axes,
    )


@case_generator("Expand")
def generate_expand(c):
    shape = c.draw_shape(0, 5)
    c.set_operands(c.draw_tensor(c.draw_broadcastable_shape(shape)), c.draw_broadcastable_shape(shape))


@case_generator("Tile")
def generate_tile(c):
    shape = c.draw_shape(1)
    c.set_operands(
        c.draw_tensor(shape), repeats=c.draw_ints(len(shape), 0 if c.next_int(0, 5) == 0 else 1, 3), tiles=2, axis=0
    )
    if c.version < 6:
        c.oracle_operands = {"repeats": [2] + [1] * (len(shape) - 1)}


@case_generator("Concat")
def generate_concat(c):
    shape = c.draw_shape(1)
    axis = c.draw_axis(len(shape))
    before, after = shape[:axis], shape[axis:][1:]
    c.set_operands(
        tuple(c.draw_tensor([*before, c.next_int(0, 5), *after]) for _ in range(c.next_int(1, 4))), axis=axis
    )


@case_generator("Split")
def generate_split(c):
    shape = c.draw_shape(1)
    axis = c.draw_axis(len(shape))
    c.output_count = c.next_int(1, 4)
    lengths = c.choose_or_omit(c.draw_ints(c.output_count, 0, 4))
    shape[axis] = sum(lengths) if lengths else 3 * c.output_count - (c.next_int(0, 2) if c.version >= 18 else 0)
    c.set_operands(c.draw_tensor(shape), split=lengths, axis=axis, num_outputs=None if lengths else c.output_count)


@case_generator("Slice")
def generate_slice(c):
    shape = c.draw_shape(1)
    axes = c.draw_axes(len(shape))
    starts, ends = ([c.choose_one(c.next_int(-5, 5), c.next_int(-5, 5), 999, -999) for _ in axes] for _ in range(2))
    if not c.is_float32():
        starts = [max(start, -min(shape)) for start in starts]
    c.set_operands(
        c.draw_tensor(shape),
        starts=starts,
        ends=ends,
        axes=c.choose_or_omit(axes),
        steps=c.choose_or_omit([c.choose_one(1, 2, -1, -3) for _ in axes]),
    )


@case_generator("DepthToSpace SpaceToDepth")
def generate_block_rearrangement(c):
    block = c.next_int(1, 3)
    factors = [1, block * block, 1, 1] if c.op == "DepthToSpace" else [1, 1, block, block]
    c.set_operands(
        c.draw_tensor([factor * c.next_int(1, 4) for factor in factors]),
        blocksize=block,
        mode=c.choose_one("DCR", "CRD"),
    )


@case_generator("Pad")
def generate_pad(c):
    shape = c.draw_shape(1, allow_empty=False)
    axes = c.choose_or_omit(c.draw_axes(len(shape))) if c.has_operand("axes") else None
    mode = c.choose_one("constant", "reflect", "edge", "wrap" if c.version >= 19 else "constant")
    extents = [shape[axis] for axis in axes] if axes else shape
    pads = [c.next_int(-1 if extent > 4 and c.version > 1 else 0, 3) for extent in extents * 2]
    value = c.choose_or_omit(c.draw_tensor([]))
    c.set_operands(
        c.draw_tensor(shape), pads=pads, paddings=pads, axes=axes, mode=mode, value=value, constant_value=value
    )
    c.oracle_operands = {"pads": pads}
    if mode == "wrap":
        # ONNX Runtime reads outside a cropped input, and onnx.reference does not crop.
        kept = [slice(None)] * len(shape)
        for axis, before, after in zip(axes or range(len(shape)), pads, pads[len(extents) :]):
            kept[axis] = slice(max(-before, 0), shape[axis] + min(after, 0))
        c.oracle_operands = {"data": c.operands["data"][tuple(kept)], "pads": np.maximum(pads, 0)}
    c.is_compared = value is not None or c.get_input_type() not in WITHOUT_ZERO


@case_generator("CenterCropPad")
def generate_center_crop_pad(c):
    shape = c.draw_shape(1, allow_empty=False)
    axes = c.choose_or_omit(c.draw_axes(len(shape)))
    c.set_operands(c.draw_tensor(shape), c.draw_ints(len(axes or shape), 1, 7), axes=axes)
    c.is_compared = c.get_input_type() not in WITHOUT_ZERO


def draw_indices(c, shape, extent):
    return c.numpy_rng.integers(-extent if c.version >= 11 else 0, extent, shape)


@case_generator("Gather")
def generate_gather(c):
    shape = c.draw_shape(1, allow_empty=False)
    axis = c.draw_axis(len(shape))
    c.set_operands(
        c.draw_tensor(shape), draw_indices(c, c.draw_shape(0, 2, allow_empty=c.is_float32()), shape[axis]), axis=axis
    )


def draw_reduction(c):
    unordered = (TensorProto.STRING, TensorProto.BOOL, *COMPLEX)
    if not c.has_operand("reduction") or c.get_input_type() in unordered:
        return "none"
    return c.choose_one("none", "add", "mul", *(["max", "min"] if c.version >= 18 else []))


@case_generator("GatherElements Scatter ScatterElements")
def generate_indexed_elements(c):
    shape = c.draw_shape(1, allow_empty=False)
    axis = c.draw_axis(len(shape))
    update_shape = [c.next_int(1, extent) for extent in shape]
    c.set_operands(axis=axis, reduction=(reduction_mode := draw_reduction(c)))
    indices = draw_indices(c, update_shape, shape[axis])
    if reduction_mode == "none" and c.op != "GatherElements":
        indices = np.argsort(c.numpy_rng.random(update_shape), axis)
    c.set_operands(c.draw_tensor(shape), indices, c.draw_tensor(update_shape))


@case_generator("GatherND")
def generate_gather_nd(c):
    shape = c.draw_shape(1, allow_empty=False)
    batch = c.next_int(0, len(shape) - 1) if c.has_operand("batch_dims") else 0
    outer = shape[:batch] + c.draw_ints(c.next_int(0, 2), 1, 3)
    columns = [draw_indices(c, outer, extent) for extent in shape[batch : c.next_int(batch + 1, len(shape))]]
    c.set_operands(c.draw_tensor(shape), np.stack(columns, -1), batch_dims=batch)


@case_generator("ScatterND")
def generate_scatter_nd(c):
    shape = c.draw_shape(1, allow_empty=False)
    depth = c.next_int(1, len(shape))
    slots = math.prod(shape[:depth])
    c.set_operands(reduction=(reduction_mode := draw_reduction(c)))
    flat = c.numpy_rng.choice(slots, c.next_int(1, min(slots, 5)), replace=reduction_mode != "none")
    c.set_operands(
        c.draw_tensor(shape),
        np.stack(np.unravel_index(flat, shape[:depth]), -1),
        c.draw_tensor([len(flat), *shape[depth:]]),
    )


@case_generator("TensorScatter")
def generate_tensor_scatter(c):
    shape = c.draw_ints(c.next_int(2, 4), 2, 5)
    axis = c.next_int(1, len(shape) - 1)
    shape[axis] = max(shape)  # onnx.reference wraps the other axes too
    update_shape = [*shape[:axis], c.next_int(1, shape[axis]), *shape[axis + 1 :]]
    mode = c.choose_one("linear", "circular")
    starts = c.draw_ints(shape[0], 0, 9 if mode == "circular" else shape[axis] - update_shape[axis])
    c.set_operands(c.draw_tensor(shape), c.draw_tensor(update_shape), c.choose_or_omit(starts), axis=axis, mode=mode)
    if c.get_input_type() == TensorProto.STRING:
        c.excluded_oracles = ["onnxruntime"]  # ONNX Runtime corrupts its heap on strings


@case_generator("Compress")
def generate_compress(c):
    shape = c.draw_shape(1, allow_empty=False)
    axis = c.choose_or_omit(c.draw_axis(len(shape)))
    c.set_operands(c.draw_tensor(shape), c.draw_ints(c.next_int(1, shape[axis or 0]), 0, 1), axis=axis)


@case_generator("OneHot")
def generate_one_hot(c):
    shape = c.draw_shape(0, 3)
    depth = c.next_int(1, 5)
    # onnx.reference wraps indices that are out of range, and computes the values from their difference.
    index_overshoot = (
        2
        if (c.get_input_type(), c.get_input_type(1), c.get_input_type(2))
        == (TensorProto.INT64, TensorProto.INT64, TensorProto.FLOAT)
        else 0
    )
    indices = np.trunc(
        c.draw_tensor(shape, -depth - index_overshoot if c.version >= 11 else 0, depth - 1 + index_overshoot)
    )
    c.set_operands(
        indices, depth, [0, c.next_int(1, 9)] if c.next_int(0, 1) else [2, 5], axis=c.draw_axis(len(shape) + 1)
    )


@case_generator("ReverseSequence")
def generate_reverse_sequence(c):
    shape = c.draw_shape(2, allow_empty=False)
    batch = c.next_int(0, 1)
    c.set_operands(
        c.draw_tensor(shape), c.draw_ints(shape[batch], 1, shape[1 - batch]), batch_axis=batch, time_axis=1 - batch
    )


@case_generator("Trilu")
def generate_trilu(c):
    c.set_operands(c.draw_tensor(c.draw_shape(2)), c.choose_or_omit(c.next_int(-5, 5)), **c.draw_flags("upper"))
    c.is_compared = c.get_input_type() not in WITHOUT_ZERO


@case_generator("Unique")
def generate_unique(c):
    shape = c.draw_shape(1, 3, allow_empty=False)
    c.set_operands(np.round(c.draw_tensor(shape, -1, 1)) + 0, axis=c.choose_or_omit(c.draw_axis(len(shape))))
    c.set_operands(sorted=c.next_int(0, 1) if c.is_float32() else 1)
    c.output_count = c.next_int(1, 4)


def pass_integer_lengths(c, shape, axes):
    """align_corners divides by the integer output length minus 1. onnx.reference does so only when it is given sizes."""
    lengths = np.array([shape[axis] for axis in axes])
    policy = c.operands.get("keep_aspect_ratio_policy", "stretch")
    if c.operands.get("sizes") is None:
        scaled_lengths = lengths * c.operands["scales"]
        sizes = np.floor(scaled_lengths)
    elif policy != "stretch":
        scaled_lengths = lengths * (min if policy == "not_larger" else max)(c.operands["sizes"] / lengths)
        sizes = np.floor(scaled_lengths + 0.5)
    else:
        return
    c.oracle_operands = {
        "scales": [] if c.version < 13 else None,
        "sizes": sizes,
        "keep_aspect_ratio_policy": "stretch",
    }
    # The antialiasing filter's width depends on the scale, which sizes express only if it gives integer lengths.
    if c.has_operand("antialias") and np.any((sizes != scaled_lengths) & (scaled_lengths < lengths)):
        c.set_operands(antialias=0)


@case_generator("Resize Upsample")
def generate_resize(c):
    shape = [c.next_int(1, 2), c.next_int(1, 5), c.next_int(2, 9), c.next_int(2, 9)]
    choices = (1, 2, 3, 1.5) if c.op == "Upsample" else (0.5, 0.75, 1, 2, 1.5, 2.25, 3)
    scales = [1, 1, c.choose_one(*choices), c.choose_one(*choices)]
    mode = c.choose_one("nearest", "linear", "cubic" if c.version >= 11 else "linear") if c.is_float() else "nearest"
    c.set_operands(c.draw_tensor(shape), mode="bilinear" if c.version == 1 and mode == "linear" else mode)
    c.set_operands(scales=scales, height_scale=scales[2], width_scale=scales[3])
    c.is_compared = c.get_input_type() not in COMPLEX  # onnx.reference drops imaginary parts
    if c.version < 11:
        c.oracle_operands = {"scales": scales, "mode": mode}
        return
    transforms = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"]
    transform = c.choose_one(*transforms, "half_pixel_symmetric" if c.version >= 19 else "half_pixel")
    axes = c.choose_one(None, [2, 3], [3, 2]) if c.has_operand("axes") else None
    listed = slice(2 if axes else 0, 4)
    roi = [0, 0, c.choose_one(0, 0.25), c.choose_one(-0.25, 0.125)][listed] + [1, 1, c.choose_one(0.75, 1.25), 1][
        listed
    ]
    absent = [] if c.version < 13 else None
    c.set_operands(scales=scales[listed], roi=roi if transform == "tf_crop_and_resize" else absent, axes=axes)
    # When cropping by scales, the oracles disagree on whether the output's length is rounded.
    if transform == "tf_crop_and_resize" or c.next_int(0, 1):
        c.set_operands(scales=absent, sizes=(shape[:2] + c.draw_ints(2, 1, 14))[listed])
        if axes and transform != "tf_crop_and_resize":
            c.set_operands(keep_aspect_ratio_policy=c.choose_one("stretch", "not_larger", "not_smaller"))
    c.set_operands(
        coordinate_transformation_mode=transform,
        cubic_coeff_a=c.choose_or_omit(-0.5),
        extrapolation_value=c.choose_or_omit(1),
    )
    c.set_operands(nearest_mode=c.choose_one("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"))
    c.set_operands(
        antialias=0 if mode == "nearest" else c.next_int(0, 1),
        exclude_outside=c.next_int(0, 1) if mode == "cubic" else 0,
    )
    if transform == "align_corners":
        pass_integer_lengths(c, shape, range(4) if axes is None else axes)


@case_generator("GridSample")
def generate_grid_sample(c):
    axes = c.next_int(1, 3) if c.version >= 20 else 2
    batch = c.next_int(1, 2)
    modes = ["linear", "cubic"] if c.version >= 20 else ["bilinear", "bicubic"]
    grid = c.draw_tensor([batch, *c.draw_ints(axes, 1, 3), axes], -1.7, 1.7, i=1)
    c.set_operands(
        c.draw_tensor([batch, c.next_int(1, 2), *c.draw_ints(axes, 2, 4)]),
        grid,
        mode=c.choose_one("nearest", *(modes if c.is_float() else [])),
    )
    c.set_operands(padding_mode=c.choose_one("zeros", "border", "reflection"), **c.draw_flags("align_corners"))
    # onnx.reference moves a point to the border before it takes the cubic's taps.
    clamps = c.operands["padding_mode"] == "border" and "cubic" in c.operands["mode"]
    c.is_compared = c.get_input_type() != TensorProto.STRING and (
        not clamps or axes == 2 and c.get_input_type(1) == c.get_input_type()
    )


@case_generator("AffineGrid")
def generate_affine_grid(c):
    axes, batch = c.next_int(2, 3), c.next_int(1, 3)
    c.set_operands(
        c.draw_tensor([batch, axes, axes + 1]), [batch, 3, *c.draw_ints(axes, 2, 5)], **c.draw_flags("align_corners")
    )


@case_generator("MaxRoiPool RoiAlign")
def generate_roi_pool(c):
    count, height, width = c.draw_ints(3, 1, 3)
    corners = c.draw_tensor([count, 2], -1, 6)
    boxes = np.hstack([corners, corners + c.draw_tensor([count, 2], 0.5, 7)])
    images = c.draw_ints(count, 0, 1)
    c.set_operands(
        c.draw_tensor([2, c.next_int(1, 9), 7, 8]),
        boxes if c.op == "RoiAlign" else np.column_stack([images, boxes]),
        images,
    )
    c.set_operands(
        pooled_shape=[height, width], output_height=height, output_width=width, spatial_scale=c.choose_or_omit(0.5)
    )
    c.set_operands(mode=c.choose_one("avg", "max"), sampling_ratio=c.next_int(0, 2))
    c.set_operands(coordinate_transformation_mode=c.choose_one("half_pixel", "output_half_pixel"))


@case_generator("NonMaxSuppression")
def generate_non_max_suppression(c):
    batch, count = c.next_int(1, 2), c.next_int(1, 40)
    scores = np.round(c.draw_tensor([batch, c.next_int(1, 3), count], 0, 1), 1)
    c.set_operands(
        c.draw_tensor([batch, count, 4], 0, 2),
        scores,
        [c.next_int(0, 20)],
        [c.choose_one(0, 0.3)],
        c.choose_or_omit([0.5]),
    )
    c.set_operands(**c.draw_flags("center_point_box"))
