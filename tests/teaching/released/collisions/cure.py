def choose(request):
    """Return one of request.paths.

    Each path has `nodes`, `ports` and `loads`. The loads say how busy each of its ports is: 0 is idle.
    """
    return min(request.paths, key=lambda path: sum(path.loads))
