"""Finding spheroids and cells in micrographs. Importing this package does not import TensorFlow."""

from screening_assets.segmentation.model import Card, bundled_model, read_card
from screening_assets.segmentation.scores import score_masks
from screening_assets.segmentation.segmenter import Segmenter, load_segmenter

__all__ = ["Card", "Segmenter", "bundled_model", "load_segmenter", "read_card", "score_masks"]
