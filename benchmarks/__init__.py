"""Speed and accuracy, each as a ratio of two sides measured in the same run. See docs/performance.md."""
