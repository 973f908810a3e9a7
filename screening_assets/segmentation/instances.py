"""From the small network's output to one label per object."""

import cv2
import numpy as np
from scipy import ndimage
from scipy.special import expit

from screening_assets.compiled import compiled
from screening_assets.segmentation.targets import (
    CORE,
    FLOW_X,
    FLOW_Y,
    SIZE,
    UNIT_DIAMETER_PX,
    diameters_px,
    object_maps,
)

_SURE_CELL = 0.25
_FLOW_STEPS = 60
_FLOW = [FLOW_Y, FLOW_X]


def foreground_logits(output: np.ndarray) -> np.ndarray:
    """The foreground's logit for every input pixel."""
    height, width, _ = output.shape
    return output[..., 4:].reshape(height, width, 2, 2).swapaxes(1, 2).reshape(2 * height, 2 * width)


def full_size_logits(output: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The foreground's logit for every pixel of the image."""
    return cv2.resize(foreground_logits(output), shape[::-1], interpolation=cv2.INTER_LINEAR)


def turned_back(output: np.ndarray) -> np.ndarray:
    """The output for an image that was turned by 180°, as it applies to the image itself."""
    turned = output[::-1, ::-1, [0, 1, 2, 3, 7, 6, 5, 4]]
    turned[..., _FLOW] *= -1
    return turned


def spheroids(output: np.ndarray, *, sure: float | None = None) -> np.ndarray:
    """Labels at the output's resolution: the cores, grown until they fill the foreground.

    The network must be sure of an object: the more so the smaller it is, or else as `sure` says. Less is asked in a
    field of several sure ones, where a doubtful one is more likely another organoid than dirt.
    """
    logit = _mean_logit(output)
    inside = logit > 0
    cores = cv2.connectedComponents((inside & (output[..., CORE] > 0)).view(np.uint8))[1]
    # A scrap of core in a lobe or a spike is no object of its own.
    cores *= (2 * diameters_px(cores) > 0.3 * _expected_diameters_px(cores, output))[cores]
    labels = grow(cores, inside)
    diameters, chances = 2 * diameters_px(labels), _mean_by_label(labels, expit(logit))
    kept = (chances > (sure or np.interp(diameters, (30, 80), (0.87, 0.8)))) & (diameters > 0)
    if np.count_nonzero(kept) >= 3:
        kept = chances > np.interp(diameters, (30, 80), (0.75, 0.68))
    return labels * kept[labels]


def certainty(output: np.ndarray) -> float:
    """The foreground's mean probability."""
    logit = _mean_logit(output)
    return float(expit(logit[logit > 0]).mean())


def cells(output: np.ndarray) -> np.ndarray:
    """Labels at the output's resolution: pixels whose flows end in the same place are one cell."""
    logit = _mean_logit(output)
    inside = logit > 0
    ends = _follow(np.ascontiguousarray(output[..., _FLOW]), inside)
    arrivals = np.bincount(ends, minlength=inside.size).reshape(inside.shape)
    sinks = cv2.connectedComponents((arrivals >= 5).view(np.uint8))[1]
    labels = np.zeros(inside.shape, np.int32)
    labels[inside] = sinks.ravel()[ends]
    whole = 2 * diameters_px(labels) > 0.4 * _expected_diameters_px(labels, output)
    # Debris and fragments give themselves away by flows that do not fit the shape they make.
    fit = (object_maps(labels, flows=True)[..., _FLOW] * output[..., _FLOW]).sum(axis=-1)
    merit = _mean_by_label(labels, fit) * _mean_by_label(labels, expit(logit))
    return labels * (whole & (merit > _SURE_CELL))[labels]


def paint(labels: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """Labels at the resolution of `logits`, whose zero crossing gives each outline to a fraction of a coarse pixel."""
    reach = cv2.dilate(labels.astype(np.float32), np.ones((3, 3), np.uint8)).astype(np.int32)
    return _vote(np.where(labels > 0, labels, reach), logits)


def tidy(labels: np.ndarray, *, fill_holes: bool) -> np.ndarray:
    """Keep each object's largest piece, and number the objects from 1 in reading order."""
    result = np.zeros(labels.shape, np.int32)
    boxes = [(box, label) for label, box in enumerate(ndimage.find_objects(labels), start=1) if box is not None]
    boxes.sort(key=lambda item: (item[0][0].start, item[0][1].start))
    for number, (box, label) in enumerate(boxes, start=1):
        own = (labels[box] == label).view(np.uint8)
        count, pieces = cv2.connectedComponents(own)
        if count > 2:
            own = (pieces == 1 + np.bincount(pieces.ravel())[1:].argmax()).view(np.uint8)
        if fill_holes:
            cv2.drawContours(own, cv2.findContours(own, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], -1, 1, -1)
            own &= (labels[box] == 0) | (labels[box] == label)
        result[box][own > 0] = number
    return result


def _mean_logit(output: np.ndarray) -> np.ndarray:
    return (output[..., 4] + output[..., 5] + output[..., 6] + output[..., 7]) / 4


def _mean_by_label(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount(labels.ravel(), values.ravel()) / np.maximum(np.bincount(labels.ravel()), 1)


def _expected_diameters_px(labels: np.ndarray, output: np.ndarray) -> np.ndarray:
    return UNIT_DIAMETER_PX * 2 ** _mean_by_label(labels, output[..., SIZE])


@compiled()
def grow(seeds: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Spread labels, nearest first, over all of `inside` that they can reach."""
    height, width = seeds.shape
    labels = seeds.copy()
    queue = np.empty(seeds.size, np.int64)
    head = tail = 0
    for index in range(seeds.size):
        if seeds[index // width, index % width]:
            queue[tail] = index
            tail += 1
    while head < tail:
        y, x = queue[head] // width, queue[head] % width
        head += 1
        for row in range(max(y - 1, 0), min(y + 2, height)):
            for column in range(max(x - 1, 0), min(x + 2, width)):
                if inside[row, column] and not labels[row, column]:
                    labels[row, column] = labels[y, x]
                    queue[tail] = row * width + column
                    tail += 1
    return labels


@compiled()
def _follow(flow: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Where each inside pixel, in reading order, comes to rest: an index into the flattened image."""
    height, width = inside.shape
    ends = np.empty(inside.size, np.int64)
    count = 0
    for index in range(inside.size):
        if not inside[index // width, index % width]:
            continue
        y, x = float(index // width), float(index % width)
        for _ in range(_FLOW_STEPS):
            top, left = int(y), int(x)
            bottom, right = min(top + 1, height - 1), min(left + 1, width - 1)
            v, u = y - top, x - left
            a, b, c, d = (1 - v) * (1 - u), (1 - v) * u, v * (1 - u), v * u
            dy = a * flow[top, left, 0] + b * flow[top, right, 0] + c * flow[bottom, left, 0]
            dx = a * flow[top, left, 1] + b * flow[top, right, 1] + c * flow[bottom, left, 1]
            dy, dx = dy + d * flow[bottom, right, 0], dx + d * flow[bottom, right, 1]
            speed = (dy * dy + dx * dx) ** 0.5
            if not speed > 0.01:
                break
            y = min(max(y + dy / (speed + 0.3), 0.0), height - 1.0)
            x = min(max(x + dx / (speed + 0.3), 0.0), width - 1.0)
        ends[count] = int(y + 0.5) * width + int(x + 0.5)
        count += 1
    return ends[:count]


@compiled()
def _vote(labels: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """Give each foreground pixel the label with the most bilinear weight among its four coarse neighbours."""
    height, width = labels.shape
    result = np.zeros(logits.shape, np.int32)
    for row in range(logits.shape[0]):
        y = max((row + 0.5) * height / logits.shape[0] - 0.5, 0.0)
        top, bottom, v = int(y), min(int(y) + 1, height - 1), y % 1
        for column in range(logits.shape[1]):
            if logits[row, column] <= 0:
                continue
            x = max((column + 0.5) * width / logits.shape[1] - 0.5, 0.0)
            left, right, u = int(x), min(int(x) + 1, width - 1), x % 1
            a, b, c, d = labels[top, left], labels[top, right], labels[bottom, left], labels[bottom, right]
            most = -1.0
            for label in (a, b, c, d):
                upper = (1 - u) * (a == label) + u * (b == label)
                weight = (1 - v) * upper + v * ((1 - u) * (c == label) + u * (d == label))
                if label and weight > most:
                    result[row, column], most = label, weight
    return result
