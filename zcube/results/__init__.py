"""What a run measured, the files of a results folder, and their reader."""
