"""An emulator to work on by hand: from the shell, or from Python."""
