"""Runs each Triton kernel once, and compares its result with NumPy's."""

import numpy as np
from numpy.testing import assert_allclose

import kernels
from without_torch import DeviceArray, HostArray, activate_driver

RANDOM = np.random.default_rng(0)
TILE = 64


def random_halves(rows: int, columns: int) -> HostArray:
    return RANDOM.standard_normal((rows, columns)).astype(np.float16)


def output(rows: int, columns: int) -> DeviceArray:
    return DeviceArray(np.zeros((rows, columns), np.float32))


def softmax_on_cpu(rows: HostArray) -> HostArray:
    powers = np.exp(rows.astype(np.float64))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def check_softmax() -> None:
    rows, out = random_halves(8, 1008).astype(np.float32), output(8, 1008)
    kernels.softmax[(8,)](DeviceArray(rows), out, 1008, BLOCK=1024)
    assert_allclose(out.fetch(), softmax_on_cpu(rows), rtol=1e-5)


def check_layer_norm() -> None:
    rows, out = random_halves(8, 1024), output(8, 1024)
    kernels.layer_norm[(8,)](DeviceArray(rows), out, WIDTH=1024)
    exact = rows.astype(np.float64)
    expected = (exact - exact.mean(axis=1, keepdims=True)) / exact.std(axis=1, keepdims=True)
    assert_allclose(out.fetch(), expected, atol=1e-5)


def check_matmul() -> None:
    a, b, out = random_halves(128, 512), random_halves(512, 128), output(128, 128)
    kernels.matmul[(2, 2)](DeviceArray(a), DeviceArray(b), out, 128, 512, TILE=TILE)
    assert_allclose(out.fetch(), a.astype(np.float64) @ b.astype(np.float64), atol=1e-3)


def check_attention() -> None:
    length = 4 * TILE
    queries = random_halves(length, TILE) / np.float16(8)
    keys, values = random_halves(length, TILE), random_halves(length, TILE)
    out = output(length, TILE)
    inputs = [DeviceArray(array) for array in (queries, keys, values)]
    kernels.attention[(4,)](*inputs, out, length, TILE=TILE)
    weights = softmax_on_cpu(queries.astype(np.float64) @ keys.astype(np.float64).T)
    assert_allclose(out.fetch(), weights @ values.astype(np.float64), atol=1e-3)


if __name__ == "__main__":
    activate_driver()
    check_softmax()
    check_layer_norm()
    check_matmul()
    check_attention()
