"""The bundled networks against the paper's VGG16-U-Net, on one thread."""

import os
from collections.abc import Iterator

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import Ratio, best_time
from screening_assets.segmentation import Segmenter, bundled_model, scaling
from screening_assets.simulate.spheroid_images import render_spheroids
from screening_assets.simulate.spheroid_shapes import spheroid_shape

_FRAME = (832, 1128)


def _frame(diameter_px: float, rows: int, columns: int) -> np.ndarray:
    rng, labels = np.random.default_rng(0), np.zeros(_FRAME, np.int32)
    for number, (row, column) in enumerate(np.ndindex(rows, columns), start=1):
        shape = spheroid_shape(rng, diameter_px, roughness=0.03)
        corner = (np.array([row + 0.5, column + 0.5]) * _FRAME / (rows, columns) - np.array(shape.shape) / 2).astype(
            int
        )
        labels[tuple((np.argwhere(shape) + corner).T)] = number
    return render_spheroids(labels, rng=rng)


def run() -> Iterator[Ratio]:
    os.environ.update(TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1")
    from screening_assets.segmentation import networks

    cv2.setNumThreads(1)
    vgg = networks.vgg16_unet()
    vgg.jit_compile = False
    vgg.predict_on_batch(np.zeros((1, 32, 32, 3), np.float32))
    frames = {"one spheroid": _frame(400, 1, 1), "48 organoids": _frame(60, 6, 8)}
    # The peer gets one untiled pass and nothing after it; ours includes finding the scale and labelling.
    padded = np.pad(scaling.as_imagenet(frames["one spheroid"]), [(0, 0), (0, 8), (0, 0)])[None]
    peer = best_time(lambda: vgg.predict_on_batch(padded) > 0, repeats=2, warm_up=False)
    segmenter = Segmenter(bundled_model("spheroid"), device="cpu")
    for name, frame in frames.items():
        with threadpool_limits(1):
            ours = best_time(lambda frame=frame: segmenter.segment(frame))
        yield Ratio(f"Pixels to mask, 1128×832, {name}", ours, "VGG16-U-Net", peer, 50)


if __name__ == "__main__":
    for ratio in run():
        print(ratio)
