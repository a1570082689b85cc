"""The graded labs. Each has a folder in handouts/, and a module here that checks a submission."""
