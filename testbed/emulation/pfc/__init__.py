"""Priority flow control: switches count what they hold for each ingress port, and pause its sender."""
