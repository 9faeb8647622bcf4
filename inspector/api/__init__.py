"""The objects that users hold. Each method hands over to a lower layer, imported on first use."""
