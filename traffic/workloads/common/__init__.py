"""Parts that several workloads share: arrivals, prompt lengths, server pools and fixed schedules."""
