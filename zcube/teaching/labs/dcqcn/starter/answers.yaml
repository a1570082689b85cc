burst_queue_kb:   # the queue at the end of the short burst, in kB
burst_delay_us:   # how long its last packet waits, in microseconds
