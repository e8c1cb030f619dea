"""What can be known about an SDFG: ranges, aliasing, liveness, dependences and cost."""
