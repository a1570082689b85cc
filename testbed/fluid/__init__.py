"""Max-min fair flows: no packets, no root."""
