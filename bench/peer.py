"""Times one model in ONNX Runtime or OpenVINO, and prints the JSON that `onnxhl bench --json` prints.

usage: peer.py onnxruntime|openvino MODEL INPUTS.npz THREADS SECONDS
"""

import json
import statistics
import sys
import time

import numpy as np


def import_onnxruntime():
    import onnxruntime as ort

    def load(model, inputs, threads):
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        options.log_severity_level = 4
        session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        binding = session.io_binding()
        for name, value in inputs.items():
            binding.bind_cpu_input(name, value)
        for output in session.get_outputs():
            binding.bind_output(output.name)  # allocated by the first run, then reused
        return lambda: session.run_with_iobinding(binding)

    return load


def import_openvino():
    sys.modules["openvino_telemetry"] = None  # importing openvino would otherwise report usage over the network
    import openvino as ov

    def load(model, inputs, threads):
        core = ov.Core()
        graph = core.read_model(model)
        if any(port.get_partial_shape().is_dynamic for port in graph.inputs):
            graph.reshape({name: ov.PartialShape(value.shape) for name, value in inputs.items()})  # static shapes are fastest
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
            "PERFORMANCE_HINT": "LATENCY",
            "ENABLE_HYPER_THREADING": True,  # otherwise it may use fewer threads than it was given
        }
        request = core.compile_model(graph, "CPU", settings).create_infer_request()
        for name, value in inputs.items():
            request.set_tensor(name, ov.Tensor(value, shared_memory=value.ndim > 0))
        return lambda: request.infer(share_outputs=True)

    return load


def read_peak_rss_mb():
    with open("/proc/self/status", encoding="ascii", errors="replace") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


def time_call(call):
    start = time.perf_counter()
    result = call()
    return (time.perf_counter() - start) * 1e3, result


def sample_times(seconds, call):
    end = time.perf_counter() + seconds
    times = []
    while not times or time.perf_counter() < end:
        times.append(time_call(call)[0])
    return times


def main(peer, model, inputs_file, threads, seconds):
    interpreter_mb = read_peak_rss_mb()  # Python and NumPy are not the peer's cost
    load = {"onnxruntime": import_onnxruntime, "openvino": import_openvino}[peer]()
    inputs = dict(np.load(inputs_file))
    load_ms, run = time_call(lambda: load(model, inputs, int(threads)))
    first_run_ms, _ = time_call(run)
    sample_times(float(seconds) / 10, run)
    times = sample_times(float(seconds), run)
    metrics = {"median_ms": statistics.median(times), "min_ms": min(times), "load_ms": load_ms}
    print(json.dumps(metrics | {"first_run_ms": first_run_ms, "peak_rss_mb": read_peak_rss_mb() - interpreter_mb}))


if __name__ == "__main__":
    main(*sys.argv[1:])
