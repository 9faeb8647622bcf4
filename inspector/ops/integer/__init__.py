"""The integer arithmetic that quantized kernels share, rounded as the TFLite runtimes do."""
