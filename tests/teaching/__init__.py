"""released/ holds right answers to the labs as release 0.1.0 gave them out. They must pass for ever."""
