"""Default hyperparameters, kept where they can be read without importing torch."""

WEIGHT_RATIO = 3.0
ALPHA = 1.5
THRESHOLD = "decoy"
DETECTOR_EPOCHS = 4
CNN_EPOCHS = 5
