"""Small ONNX models from their text, and comparing vkern's results with onnxruntime's."""

import pickle
import re

import numpy as np
import onnx
import onnxruntime

import vkern.onnx


def model_of(body, inputs, outputs="y", opset=17, **constants):
    """`inputs` maps names to arrays, whose types and numbers of axes the model then takes."""
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": {opset}]> test () => () {{ {body} }}'
    )
    for name, x in inputs.items():
        code = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, code, [None] * x.ndim))
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, outputs.split()))
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items()
    )
    return model


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def assert_same(results, expected, tolerance=1e-5):
    for result, wanted in zip(results, expected, strict=True):
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(
                np.asarray(result), wanted, tolerance, tolerance, strict=True
            )
        else:
            np.testing.assert_array_equal(np.asarray(result), wanted, strict=True)


def checked(model, *feeds):
    """Loads a model, and runs it on each set of feeds, node by node, recording, and as a replay."""
    loaded, session = vkern.onnx.load(model), session_of(model)
    for each in feeds * 3:
        assert_same(loaded.run(each), session.run(None, each))
    return loaded


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def logs_of(python, folder, topic, *runs):
    """For each pair of a model and its feeds, what a run of it logs."""
    (folder / "runs").write_bytes(pickle.dumps(runs))
    script = f"""
        import contextlib, pickle, sys, vkern.onnx
        for model, feeds in pickle.load(open({str(folder / "runs")!r}, "rb")):
            loaded = vkern.onnx.load(model)
            with contextlib.suppress(OSError):  # of a missing database
                loaded.device.reload_profile()  # so that every problem is new
            print("run", file=sys.stderr, flush=True)
            results = loaded.run(feeds)
            loaded.device.wait()
    """
    return python(script, VKERN_LOG=topic).stderr.split("run\n")[1:]


def problems_of(python, folder, *runs):
    """The distinct problems that each run meets."""
    parts = logs_of(python, folder, "select", *runs)
    return [re.findall(r"vkern: (.*) -> ", part) for part in parts]
