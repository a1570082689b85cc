"""What carries the bytes. `registry` lists the engines."""
