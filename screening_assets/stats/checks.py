"""The quality checks' names, and what each one asks of a plate."""

CHECKS = {
    "controls_present": "Every condition has controls, or its `versus`, on this plate in the same group and time.",
    "controls_agree": "No control well or dish, and no kind of control, stands apart from the other controls.",
    "objects_per_well": "Most wells hold something to measure, and every condition holds enough.",
    "focus": "No image is out of focus, compared with the plate's others.",
    "outlines": "No image shows something that the network did not outline.",
    "flagged_share": "At most a fifth of what was measured had to be left out.",
    "edge_effect": "The outer wells behave like the inner ones.",
    "row_column_effect": "No row or column of the plate stands apart.",
    "z_prime": "A positive control is separated from its comparator: Z′ is not below 0.",
    "hidden_factors": "No other column of the plate map divides a condition as an experimental factor would.",
}
