"""Cubes of any size for the speed benchmarks, from closed-form cooling curves."""

import os

import cv2
import numpy as np

import thermoskl as tk

SHRINK = "THERMOSKL_BENCH_SHRINK"  # how `python -m benchmarks --shrink` reaches each section
FRAME_RATE = 10.0


def shrunk(shape):
    factor = int(os.environ.get(SHRINK, 1))
    return shape[0], shape[1] // factor, shape[2] // factor


FULL_SIZE = shrunk((1800, 512, 640))


def enlarged(make, shape, seed=0, drift=(0, 0, 0)):
    """Return a simulator's recording, drawn at a size that would be slow to simulate.

    The camera creeps by ``drift``: pixels across and down, and degrees.
    """
    rng, frames = np.random.default_rng(seed), np.empty(shape, np.float32)
    coarse = make((128, 160), shape[0], noise=0, random_state=seed).recording
    size, poses = shape[:0:-1], np.outer(np.linspace(0, 1, shape[0]), drift)
    for frame, image, (*shift, turn) in zip(frames, coarse.frames, poses, strict=True):
        image = cv2.resize(image, size)
        if any(drift):
            matrix = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), turn, 1)
            matrix[:, 2] += shift
            image = cv2.warpAffine(image, matrix, size, borderMode=cv2.BORDER_REFLECT)
        frame[:] = image + 0.03 * rng.standard_normal(shape[1:], "f4")
    return tk.Recording(frames, coarse.times, coarse.unit)


def flash_recording(shape=FULL_SIZE, n_cold=0, ambient=0.0, seed=0, out=None):
    """Return a flash on three materials of varied gain and thickness, with 20 mK of noise."""
    n_frames, height, width = shape
    rng = np.random.default_rng(seed)
    times = (np.arange(n_frames) + 1) / FRAME_RATE
    delay = np.maximum(times - (n_cold and n_cold + 0.4) / FRAME_RATE, 0)
    material = np.kron(
        rng.integers(3, size=(8, 8)), np.ones((height // 8 + 1, width // 8 + 1), int)
    )
    material = material[:height, :width]
    gain = (np.array([8, 11, 15])[material] * rng.uniform(0.9, 1.1, shape[1:])).astype(np.float32)
    # The heat reaches the back face at a time that varies from pixel to pixel.
    crossing = delay[-1] * np.array([0.05, 0.2, 0.6])[material] * rng.uniform(0.6, 1.4, shape[1:])
    crossing = crossing.astype(np.float32)
    frames = np.empty(shape, np.float32) if out is None else out
    for number, age in enumerate(delay.tolist()):
        frame = ambient + 0.02 * rng.standard_normal(shape[1:], np.float32)
        if age > 0:
            frame += gain / age**0.5 * (1 + 2 * np.exp(-crossing / age))
        frames[number] = frame
    return tk.Recording(frames, times)
