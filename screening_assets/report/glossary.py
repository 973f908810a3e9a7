"""The terms that every assay's pages use. A page explains each one under the first block that has it."""

TERMS = {
    "Hit": "A treatment that changed the cells: its q is at most 0.05.",
    "q": "The p-value, corrected for the number tested. At q ≤ 0.05, up to one hit in twenty may be false.",
    "p": "How often chance alone would give so large a difference.",
    "EC50": "The dose that gives half of the treatment's own full effect.",
    "IC50": "The dose that brings a size, count or signal down to half of the control's.",
    "GR50": "The dose that halves the growth rate, however fast the cells divide.",
    "Hill slope": "How steep the curve is. At 1, the effect rises from 10 to 90% over an 81-fold range of doses.",
    "95% interval": "The range in which the true value is likely to lie, given the scatter between replicates.",
    "Replicate": "A well or a dish. The cells in it are not independent, and count as one.",
    "Experiment": "An independent repeat, usually a day. A plate is its own, unless its map names one.",
    "Comparator": "What a condition is compared with: the controls, or the `versus` that the plate map names.",
    "SD": "Standard deviation: the usual distance of single values from their mean.",
    "Bliss excess": "The observed inhibition, less that expected if the two drugs acted independently.",
    "Similarity": "The cosine between two conditions' profiles: 1 is the same change, 0 unrelated, −1 the opposite.",
    "Z′": "How far a positive control stands from the controls. Above 0.5 is excellent; below 0 they overlap.",
    "Cluster": "A group of like things, found without knowing their treatments.",
    "Score": "A standardised number without a unit, such as a distance from the controls over many measurements.",
}
