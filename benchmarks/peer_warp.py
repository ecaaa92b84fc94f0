"""Times Albumentations' affine plus elastic warp on one core, with the settings of inkdigit's `affine-elastic`.

    peer_warp.py IMAGES.npy SECONDS

It needs only Albumentations, so it can run in an environment of its own.
"""

import json
import os
import sys
import time

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it asks the network for a newer release

import albumentations
import cv2
import numpy as np


def images_per_second(images: np.ndarray, seconds: float) -> float:
    cv2.setNumThreads(1)
    affine = albumentations.Affine(scale=(0.9, 1.1), translate_px=(-2, 2), rotate=(-10, 10), shear=(-10, 10), p=1)
    warp = albumentations.Compose([affine, albumentations.ElasticTransform(alpha=34, sigma=4, p=1)])
    warp(image=images[0])
    start, count = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        warp(image=images[count % len(images)])
        count += 1
    return count / (time.perf_counter() - start)


if __name__ == "__main__":
    rate = images_per_second(np.load(sys.argv[1]), float(sys.argv[2]))
    print(json.dumps({"images_per_second": rate, "version": albumentations.__version__}))
