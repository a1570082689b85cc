def choose(request):
    """Return one of request.paths. Each has nodes, ports, and loads: how busy each of its ports is, from 0 up."""
    return request.random.choice(request.paths)  # this is ECMP
