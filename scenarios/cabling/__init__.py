"""The cabling check: on dumps from a real fabric, or live on an emulated one."""
