"""Users' own code: how it is named, run, sent to other processes and stored with results."""
