"""How large an input may be. Each limit is checked before the memory is taken."""

MAX_IMAGE_PIXELS = 150_000_000
MAX_IMAGE_PLANES = 2_000
"""Of one position and time."""
MAX_FILE_PLANES = 500_000
MAX_METADATA_BYTES = 500 * 2**20
MAX_MAP_BYTES = 50 * 2**20
MAX_MAP_ROWS = 500_000
MAX_TABLE_BYTES = 4 * 2**30
MAX_TABLE_CELLS = 500_000_000
MAX_WORKBOOK_BYTES = 500 * 2**20
"""Unpacked."""
MAX_WORKBOOK_CELLS = 20_000_000
