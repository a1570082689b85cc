"""What the engines with real packets share: calibration, scale, playing a job, and the verdict."""
