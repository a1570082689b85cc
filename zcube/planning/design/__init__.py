"""Works out what a fabric needs: its racks, cables, bill of materials, addresses and configs. Writes no files."""
