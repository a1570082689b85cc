def choose(request):
    """Return one of request.paths. Each has nodes, ports, and loads: how busy each of its ports is, from 0 up."""
    return min(request.paths, key=lambda path: sum(path.loads))
