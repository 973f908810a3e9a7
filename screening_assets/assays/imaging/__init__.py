"""From images to features, for the assays that outline objects."""
