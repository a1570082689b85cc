"""From a fabric to what must be bought, racked, cabled and configured."""
